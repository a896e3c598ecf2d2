// Plays a prediction: the body, its trackers and room, and then its futures.

const COLORS = { body: "#27364b", truth: "#a9b1bc", trackers: "#e11d48", room: "#5b6675" };
// A room without colours is shaded by height. Colours are dimmed, or white walls would not show.
function unpackRoom(room) {
  const points = unpack(room.points, Float32Array), given = room.colors && unpack(room.colors, Uint8Array);
  const colors = Uint32Array.from({ length: points.length / 3 }, (_, i) => {
    const height = Math.max(0, Math.min(1, points[3 * i + 2] / 1.8)) ** 0.5;
    const [r, g, b] = given
      ? given.subarray(3 * i, 3 * i + 3).map((value) => value * 0.82)
      : mix([205, 200, 190], [95, 130, 160], height);
    return (220 << 24) | (b << 16) | (g << 8) | r;
  });
  return [points, colors];
}

const [body, trackers] = [new Track(data.body), new Track(data.trackers)];
const truth = data.truth && new Track(data.truth);
const room = data.room && unpackRoom(data.room);
const shown = {
  body: toggle("layers", "Body", COLORS.body),
  trackers: toggle("layers", "Trackers", COLORS.trackers),
  truth: truth && toggle("layers", "Recorded body", COLORS.truth),
  room: room && toggle("layers", "Room", COLORS.room),
};
const futures = data.futures.map((track, mode) => ({
  track: new Track(track),
  color: distinctColor(mode),
  shown: toggle("futures", `${mode + 1}. ${data.futureText[mode] ?? ""}`, distinctColor(mode)),
}));
const rows = data.timeline.map(([start, , text]) =>
  add(byId("timeline"), "button", { textContent: `${minutes(start)} ${text}`, onclick: () => seek(start + 1e-3) }),
);

// The camera starts ahead of the wearer and to one side, where a stride is easiest to see.
const across = minus(body.point(0, 19), body.point(0, 15));
view.azimuth = Math.atan2(across[1], across[0]) - 0.6;
let current;

// Follows the pelvis, averaged over a second, and backs away to keep every future in view.
function aim(ahead) {
  const steady = (track) =>
    [-0.5, -0.25, 0, 0.25, 0.5].map((shift) => track.point(time + shift, 0)).reduce((a, b, i) => mix(a, b, 1 / (i + 1)));
  const tracks = [body, ...ahead.map((future) => future.track)];
  const places = tracks.map(steady);
  const ends = [Math.min, Math.max].map((end) => [0, 1, 2].map((axis) => end(...places.map((place) => place[axis]))));
  const target = mix(...ends, 0.5);
  const spread = Math.max(...tracks.map((track) => Math.hypot(...minus(track.point(time, 0), target))));
  stage.aim(target, Math.max(room ? 2.4 : 1.7, spread + 1.2) * view.zoom, view.azimuth, view.elevation);
}

function trail(track, from, to, color) {
  const ground = (step) => [...track.point(from + ((to - from) * step) / 50, 0).slice(0, 2), 0];
  for (let step = 0; step < 50; step++) stage.line(ground(step), ground(step + 1), color, 0.02);
}

function draw() {
  const past = Math.min(time, data.now), over = time > data.now;
  const ahead = over ? futures.filter((future) => future.shown.checked) : [];
  aim(ahead);
  if (shown.room?.checked) stage.cloud(...room);
  stage.floor();
  trail(body, past - 5, past, "#8792a2");
  for (const { track, color } of ahead) trail(track, data.now, time, color);
  if (shown.truth?.checked && time >= truth.start && time <= truth.end) {
    stage.body(truth.points(time), data.parents, COLORS.truth, 0.03);
  }
  const bodies = ahead.map(({ track, color }) => [track.points(time), color]);
  if (shown.body.checked) bodies.push([body.points(past), over ? "#8792a2" : COLORS.body]);
  bodies.sort(([a], [b]) => stage.inCamera(b[0])[2] - stage.inCamera(a[0])[2]);
  for (const [joints, color] of bodies) stage.body(joints, data.parents, color, 0.05);
  if (shown.trackers.checked && !over) {
    const [head, left, right, gaze] = trackers.points(time);
    for (const point of [head, left, right]) stage.line(point, point, COLORS.trackers, 0.08);
    stage.line(head, gaze, COLORS.trackers, 0.015);
  }
  narrate(past);
  showTime(over ? "Future · " : "");
}

function narrate(moment) {
  const index = data.timeline.findLastIndex(([start, end]) => start <= moment + 0.1 && moment <= end + 0.1);
  if (index === current) return;
  rows[current]?.classList.remove("current");
  rows[index]?.classList.add("current");
  if (rows[index]) byId("timeline").scrollTop = rows[index].offsetTop - rows[0].offsetTop - 40;
  byId("narration").textContent = data.timeline[index]?.[2] ?? "";
  current = index;
}

byId("futures-heading").hidden = byId("skip").hidden = !futures.length;
byId("skip").onclick = () => {
  seek(data.now - 1);
  play(true);
};
begin();
