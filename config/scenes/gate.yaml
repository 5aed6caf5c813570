# A crowd piles up against a closed gate. After 10 s the two doors slide apart, and the crowd pours through.
duration: 50 s

groups:
  horde:
    count: 2500
    team: 1
    position: [0, -40]
    formation: disc
    speed: 4
    waypoints: [[0, 7]]     # there is no pathfinding, so a waypoint leads the crowd through the gate
    waypoint_radius: 7
    goal: [0, 55]

obstacles:
  west_wall: {position: [-47, 0], size: [80, 2, 6]}
  east_wall: {position: [47, 0], size: [80, 2, 6]}
  west_tower: {shape: cylinder, position: [-9, 0], radius: 2, height: 10}
  east_tower: {shape: cylinder, position: [9, 0], radius: 2, height: 10}
  west_leaf: {position: [-3.5, 0], size: [7, 0.5, 5], velocity: [-1.75, 0], start: 10 s, stop: 14 s}
  east_leaf: {position: [3.5, 0], size: [7, 0.5, 5], velocity: [1.75, 0], start: 10 s, stop: 14 s}
