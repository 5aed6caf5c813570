# A crowd in a yard has no route to its goal, and gathers at the closed gate. After 10 s the two doors slide
# apart, and the crowd pours through.
duration: 130 s

groups:
  horde:
    count: 2500
    team: 1
    position: [0, -40]
    formation: disc
    speed: 4
    goal: [0, 55]

obstacles:
  north_west_wall: {position: [-27, 0], size: [40, 2, 6]}
  north_east_wall: {position: [27, 0], size: [40, 2, 6]}
  west_wall: {position: [-46, -40], size: [2, 80, 6]}
  east_wall: {position: [46, -40], size: [2, 80, 6]}
  south_wall: {position: [0, -80], size: [94, 2, 6]}
  west_tower: {shape: cylinder, position: [-9, 0], radius: 2, height: 10}
  east_tower: {shape: cylinder, position: [9, 0], radius: 2, height: 10}
  west_leaf: {position: [-3.5, 0], size: [7, 0.5, 5], velocity: [-1.75, 0], start: 10 s, stop: 14 s}
  east_leaf: {position: [3.5, 0], size: [7, 0.5, 5], velocity: [1.75, 0], start: 10 s, stop: 14 s}
