# Three blasts, from west to east, throw a standing crowd into the air.
duration: 10 s

groups:
  crowd:
    count: 6000
    team: 1
    columns: 60

blasts:
  first: {time: 1 s, position: [-34, -10], radius: 10, impulse: 1200, lift: 500}
  second: {time: 2.5 s, position: [-12, 8], radius: 12, impulse: 1200, lift: 500}
  third: {time: 4 s, position: [20, -4], radius: 18, impulse: 1800, lift: 700}
