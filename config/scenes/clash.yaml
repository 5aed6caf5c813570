# Two armies meet head on. Then a wedge of cavalry rides into the blue flank.
# Run it with:  jostlectl run clash.yaml
# This is not the scene of `jostlectl bench clash`, which is generated for any number of agents.
duration: 20 s

groups:
  red:
    count: 4000
    team: 1
    position: [-32, 0]
    columns: 100
    goal: [100, 0]
    keep_formation: yes     # each agent marches straight ahead, instead of converging on the goal
    avoidance: no           # they push into the enemy, instead of stepping aside
    pathfinding: no
  blue:
    count: 4000
    team: 2
    position: [32, 0]
    columns: 100
    goal: [-100, 0]
    keep_formation: yes
    avoidance: no
    pathfinding: no
  cavalry:
    count: 144
    team: 3
    position: [3, -95]
    formation: wedge
    radius: 0.8
    height: 2.6
    mass: 600
    speed: 8
    start: 6 s
    goal: [3, 100]
    keep_formation: yes
    avoidance: no
    pathfinding: no
