# Settings for jostled. The values here are the defaults, and any key can be left out.
# Check a change with:  jostled --check --config FILE
# Apply it with:        systemctl restart jostle.service

# Where games connect. Under systemd, jostle.socket decides this instead.
#socket: /run/jostle/jostle.sock

# The CPUs that solve frames, with one worker on each: a range such as 2-7, or a list such as [2, 3].
# auto takes as many as the daemon's affinity and cgroup quota allow.
cores: auto

# Workers are pinned when their CPUs are listed above, or the daemon was given CPUs of its own.
# With "no" they never are.
pin_cores: yes

# io_uring or epoll. auto tries io_uring, and takes epoll where the kernel or a container refuses it.
event_loop: auto

capacity:
  agents: 2_000_000         # over all worlds; memory is taken only when a world opens
  agents_per_client: 65536  # for a game that names no max_agents
  worlds: 256
  clients: 256
  ring_slots: 2             # frames in each game's shared memory

# For games that do not choose their own.
physics:
  substeps: 4               # more give less overlap, and take longer
  solver: pbd
  gravity: 9.81             # downward, in metres a second squared; or off

# Physics settings that a game picks by name. What one leaves out comes from the section above.
presets:
  #horde: {substeps: 3}
  #moon: {gravity: 1.62}
