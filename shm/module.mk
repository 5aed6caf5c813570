# Windows has only the embedded library, which needs no socket and no shared memory.
SHM_SOURCES := $(filter-out $(if $(IS_WINDOWS),$(filter-out %/level_format.c %/level_edits.c,$(wildcard shm/protocol/*.c)) shm/ring/segment.c),$(call sources,shm))
SHM_OBJECTS := $(call objects,$(SHM_SOURCES))
# Both libraries export this object's functions, whether or not they call them.
SHM_PUBLIC_OBJECT := $(call objects,shm/base/public_records.c)
$(eval $(call archive,shm,shm,$(SHM_OBJECTS)))
