# Three columns march down from the hills, through the gates of a walled town, to its square.
duration: 60 s

terrain:
  file: town-hills.png
  size: [320, 240]          # metres from west to east, and from south to north
  heights: [0, 24]          # metres, for a black pixel and for a white one

meshes:
  town:
    file: town.obj          # y is up in this file, as in an OBJ from Blender
    position: [0, 0, 4]

groups:
  west:
    count: 900
    team: 1
    position: [-105, 25]
    columns: 20
    speed: 4
    waypoints: [[-68, 0], [-46, 0]]
    waypoint_radius: 4
    goal: [0, 0]
  east:
    count: 900
    team: 2
    position: [105, -30]
    formation: wedge
    speed: 4
    waypoints: [[68, 0], [46, 0]]
    waypoint_radius: 4
    goal: [0, 0]
  south:
    count: 700
    team: 3
    position: [20, -92]
    formation: disc
    speed: 4
    waypoints: [[0, -66], [0, -46]]
    waypoint_radius: 4
    goal: [0, 0]

obstacles:
  fountain: {shape: cylinder, position: [0, 0], radius: 3, height: 1.5}
  cart: {position: [0, 28], size: [2, 4, 2], velocity: [0, 1.5], reverse_every: 10 s}
