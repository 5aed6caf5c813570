# A company crosses a river by its bridge and forms up beyond it. Villagers wade the ford to whichever shelter is
# nearer, until a barricade closes the ford. A patrol visits its waypoints, and sentries hold their posts.
duration: 70 s
frame_rate: 30

groups:
  company:
    count: 100
    team: 1
    position: [-25, -30]
    spacing: 1.6
    facing: 90
    goal: [-25, 35]
    keep_formation: yes
  villagers:
    count: 200
    team: 2
    position: [30, -35]
    formation: disc
    spacing: 1.5
    speed: 2.5
    goal: [[10, 40], [50, 30, 0]]
    goal_radius: 1
  patrol:
    count: 6
    team: 1
    position: [-50, 15]
    waypoints: [[-45, 55], [0, 55], [0, 15]]
    goal: [-50, 15]
  sentries:
    count: 2
    team: 1
    position: [-10, 9]
    facing: 90
    spacing: 5
    holds: yes

areas:
  west_river: {position: [-115, 0], size: [200, 10], cost: barred}
  middle_river: {position: [10, 0], size: [30, 10], cost: barred}
  east_river: {position: [135, 0], size: [200, 10], cost: barred}
  ford: {position: [30, 0], size: [10, 10], cost: 2}
  road: {position: [-10, 0], size: [90, 6], rotation: 90, heights: [-1, 1], cost: 0.7}
  bog: {position: [25, 22], radius: 7, cost: 5}

obstacles:
  bridge: {position: [-10, 0], size: [10, 14, 0.2]}
  toll_bar: {position: [-10, -6], size: [14, 0.4, 1.5], disappear: 1 s}
  barricade: {position: [30, -6], size: [14, 2, 2], appear: 14 s}
