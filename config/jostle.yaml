# Settings for jostled. The values here are the defaults, and any key can be left out.
# Those that are commented out are lower under a cgroup's memory limit, unless you set them.
# Check a change with:  jostled --check --config FILE
# Apply it with:        systemctl reload jostle.service

# Where games connect. Under systemd, jostle.socket decides this instead.
#socket: /run/jostle/jostle.sock

# A group, by name or number, whose members may connect. With none, only the daemon's own user and root may.
# Under systemd, jostle.socket decides this too.
socket_group: none

# The CPUs that solve frames, with one worker on each: a range such as 2-7, or a list such as [2, 3].
# auto takes as many as the daemon's affinity and cgroup quota allow.
cores: auto

# Workers are pinned when their CPUs are listed above, or the daemon was given CPUs of its own.
# With "no" they never are.
pin_cores: yes

# Runs frames at this real-time priority, from 1 to 99, and keeps the daemon's memory from being swapped.
# Where the system does not permit them, the daemon warns and goes on without.
realtime_priority: off
lock_memory: no

# io_uring or epoll. auto tries io_uring, and takes epoll where the kernel or a container refuses it.
event_loop: auto

# A shared world or a store is open only to the user who created it. These names are open to everyone who can reach the
# socket, as in [overworld, "lobby-*"].
shared_names: []

capacity:
  #agents: 2_000_000        # over all worlds; memory is taken only when a world opens
  #agents_per_client: 65536 # for a game that names no max_agents
  worlds: 256
  clients: 256
  ring_slots: 2             # frames in each game's shared memory

  # Room in one frame for records beside agents: over all worlds, and for a game that names none.
  obstacles: 1_000_000
  obstacles_per_client: 1024
  pushes: 4_000_000
  pushes_per_client: 4096
  blasts: 100_000
  blasts_per_client: 64
  queries: 4_000_000
  queries_per_client: 1024
  hits: 32_000_000
  hits_per_client: 8192
  events: 8_000_000
  events_per_client: 4096
  goals: 2_000_000
  goals_per_client: 0
  areas: 100_000
  areas_per_client: 32

  #world_mib: unlimited     # for all worlds and recordings; half of a memory limit
  #level_mib: 5120          # for all levels; one that worlds share counts once
  #route_cache_mib: 256     # for each world with goals, unless its game names another size
  levels_per_world: 4096    # patched versions count too
  recordings: 32            # at once, with those who watch; 0 forbids them
  #recording_queue_mib: 256 # for each recording's frames that wait to be written

# How much of the capacity one user's processes may hold together: a number, unlimited or auto.
# auto is three quarters of it, and no limit for root and the daemon's own user.
per_user:
  agents: auto
  worlds: auto
  clients: auto
  obstacles: auto
  pushes: auto
  blasts: auto
  queries: auto
  hits: auto
  events: auto
  goals: auto
  areas: auto
  world_mib: auto
  level_mib: auto
  recordings: auto
  stores: auto
  store_mib: auto           # on disk; auto is three quarters of the user's stores plus the free space

# World stores, which are files in the daemon's state directory.
store:
  chunk_size: 32            # in metres, for a new store whose game names none
  region_entities: 65536    # for a game that names no max_entities
  count: 256
  entities: 100_000_000     # in each store
  #memory_mib: 2048         # for each open store; past it the coldest chunks leave memory
  #import_mib: 4096         # for all imports under way
  #total_mib: unlimited     # for all stores' caches, regions and imports; a quarter of a memory limit

# For games that do not choose their own.
physics:
  substeps: auto            # 4 at 60 Hz, 8 at 30 Hz; or a number. More give less overlap, and take longer.
  solver: pbd               # or avbd
  gravity: 9.81             # downward, in metres a second squared; or off

  # For worlds that use AVBD.
  sweeps: 4                 # in each substep
  avbd_penalty: 1           # that a pair starts with
  avbd_alpha: 0.9           # the share of a pair's starting overlap that each substep forgives
  avbd_beta: 1000           # how fast a pair's penalty grows with its error

  # How long a shared world waits for a late member, as in 50ms. Lockstep needs it off.
  straggler_timeout: off

# Physics settings that a game picks by name. What one leaves out comes from the section above.
presets:
  #horde: {substeps: 3}
  #crush: {solver: avbd}
  #moon: {gravity: 1.62}
