# A scene of 100,000 agents, for measuring the speed of a page with speed.js.
duration: 10 s
groups:
  red: {count: 50k, team: 1, position: [0, -75], columns: 400, goal: [0, 60], speed: 4, avoidance: no}
  blue: {count: 50k, team: 2, position: [0, 75], columns: 400, goal: [0, -60], speed: 4, avoidance: no}
