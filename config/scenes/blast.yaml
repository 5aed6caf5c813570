# Three shells land in a standing crowd, which a turning beam also sweeps.
duration: 10 s

groups:
  crowd:
    count: 6000
    team: 1
    formation: disc

obstacles:
  beam: {position: [0, -66], size: [44, 1, 2], spin: 18}

blasts:
  first: {time: 1 s, position: [-20, 10], radius: 14, impulse: 1100, lift: 700}
  second: {time: 3 s, position: [22, 14], radius: 12, impulse: 1100, lift: 700}
  third: {time: 5 s, position: [2, -16], radius: 18, impulse: 1400, lift: 900}
