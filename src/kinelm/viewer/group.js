// Plays a group: each person in a colour, under their name.

const people = data.people.map(({ name, track }, index) => ({
  name,
  track: new Track(track),
  color: distinctColor(index),
  shown: toggle("people", name, distinctColor(index)),
}));
for (const [question, answer] of data.answers) {
  add(byId("answers"), "div", { textContent: question });
  add(byId("answers"), "p", { textContent: answer, className: "answer" });
}

const visible = (points) => points.filter(Boolean);
const middle = (points) => points.reduce((a, b, i) => mix(a, b, 1 / (i + 1)));

// The camera holds still, and sees wherever anyone goes within a few seconds.
function aim() {
  const from = Math.floor(time / 8) * 8;
  const moments = Array.from({ length: 9 }, (_, step) => from + step);
  const bodies = people.flatMap(({ track }) => moments.map((moment) => visible(track.points(moment))));
  const places = bodies.filter((body) => body.length).map(middle);
  const target = places.length ? middle(places) : [0, 0, 1];
  const spread = Math.max(0, ...places.map((place) => Math.hypot(...minus(place, target))));
  stage.aim(target, (0.8 * spread + 1.4) * view.zoom, view.azimuth, view.elevation);
}

function figure({ name, track, color }, points) {
  if (!data.flat) {
    const ground = (step) => track.point(time - step / 5, data.head ?? 0)?.with(2, 0);
    for (let step = 0; step < 10; step++) stage.line(ground(step), ground(step + 1), "#8792a2", 0.02);
  }
  for (const [from, to] of data.bones) stage.line(points[from], points[to], color, 0.06);
  points.forEach((point, index) => stage.line(point, point, color, index === data.head ? 0.2 : 0.05));
  const top = Math.max(...visible(points).map((point) => point[2]));
  const label = stage.inCamera(middle(visible(points)).with(2, top + 0.25));
  if (label[2] < NEAR) return;
  const font = `600 ${15 * Math.min(devicePixelRatio, 2)}px system-ui, sans-serif`;
  Object.assign(stage.pen, { fillStyle: color, font, textAlign: "center" });
  stage.pen.fillText(name, ...stage.pixel(label));
}

function draw() {
  aim();
  if (!data.flat) stage.floor();
  const depth = ([, points]) => stage.inCamera(middle(visible(points)))[2];
  people
    .map((person) => [person, person.track.points(time)])
    .filter(([person, points]) => person.shown.checked && visible(points).length)
    .sort((a, b) => depth(b) - depth(a))
    .forEach((shown) => figure(...shown));
  showTime("");
}

Object.assign(view, data.flat ? { azimuth: -Math.PI / 2, elevation: 0.02 } : { azimuth: -1.1, elevation: 0.55 });
begin();
