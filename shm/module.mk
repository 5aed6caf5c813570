# Windows has only the embedded library, which needs no socket and no shared memory.
# CMake reads this list too, so it must be plain text on one line.
SHM_DAEMON_ONLY := shm/protocol/component_type.c shm/protocol/message.c shm/protocol/socket_path.c shm/ring/segment.c
SHM_SOURCES := $(call for_this_system,$(filter-out $(if $(IS_WINDOWS),$(SHM_DAEMON_ONLY)),$(call sources,shm)))
SHM_OBJECTS := $(call objects,$(SHM_SOURCES))
# Both libraries export this object's functions, whether or not they call them.
SHM_PUBLIC_OBJECT := $(call objects,shm/base/public_records.c)
$(eval $(call archive,shm,shm,$(SHM_OBJECTS)))
