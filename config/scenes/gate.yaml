# A horde piles up against a shut gate. Its two leaves slide apart, and the horde pours through.
duration: 45 s

groups:
  horde:
    count: 3000
    team: 1
    position: [0, -42]
    formation: disc
    jitter: 0.1
    speed: 4
    waypoints: [[0, 3]]     # there is no pathfinding, so lead it through the gate
    waypoint_radius: 3
    goal: [0, 60]

obstacles:
  west_wall: {position: [-54, 0], size: [100, 2, 6]}
  east_wall: {position: [54, 0], size: [100, 2, 6]}
  west_tower: {shape: cylinder, position: [-7, 0], radius: 3, height: 10}
  east_tower: {shape: cylinder, position: [7, 0], radius: 3, height: 10}
  west_leaf: {position: [-2, 0], size: [4, 0.5, 5], velocity: [-1, 0], start: 10 s, stop: 14 s}
  east_leaf: {position: [2, 0], size: [4, 0.5, 5], velocity: [1, 0], start: 10 s, stop: 14 s}
