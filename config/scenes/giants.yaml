# Five giants wade through an army that tries to hold its ranks.
duration: 30 s

physics:
  solver: avbd              # AVBD handles large mass ratios better than PBD

groups:
  army:
    count: 5000
    team: 1
    columns: 100
    spacing: 1.1
    goal: [0, 0]            # with keep_formation, each agent returns to its starting position
    keep_formation: yes
    avoidance: no
    speed: 1.5
  giants:
    count: 5
    team: 2
    position: [-40, 0]
    columns: 5
    spacing: 18
    jitter: 0
    radius: 3
    height: 14
    mass: 30_000
    speed: 3.5
    goal: [45, 0]
    keep_formation: yes
    avoidance: no           # they push through, instead of stepping aside
