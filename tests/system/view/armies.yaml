# The crowd of 100,000 with which docs/reference/pictures.md measures the page.
duration: 10 s
groups:
  red: {count: 50k, team: 1, position: [0, -75], columns: 400, goal: [0, 60], speed: 4}
  blue: {count: 50k, team: 2, position: [0, 75], columns: 400, goal: [0, -60], speed: 4}
