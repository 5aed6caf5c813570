# Three columns find their way down from the hills, through the gates and streets of a walled town, to its
# square. The east gate shuts on the way, and those who are still outside go round to another.
duration: 100 s
frame_rate: 30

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
    goal: [0, 0]            # inside the fountain, so they gather around it
  east:
    count: 900
    team: 2
    position: [105, 20]
    formation: wedge
    speed: 4
    goal: [0, 0]
  south:
    count: 700
    team: 3
    position: [20, -92]
    formation: disc
    speed: 4
    goal: [0, 0]

obstacles:
  fountain: {shape: cylinder, position: [0, 0], radius: 3, height: 1.5}
  cart: {position: [-8, -62], size: [4, 2, 2], velocity: [-1.5, 0], reverse_every: 10 s}
  east_gate: {position: [51, 0], size: [1, 10, 5], appear: 20 s}
