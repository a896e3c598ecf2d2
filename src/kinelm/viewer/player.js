// Unpacks the page's data, builds its controls and plays it on the stage. Texts are only ever set as text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ABSENT = -32768;
const COLORS = { body: "#27364b", truth: "#a9b1bc", trackers: "#e11d48", room: "#5b6675" };
const futureColor = (mode) =>
  ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"][mode] ?? `hsl(${mode * 137.5} 60% 42%)`;

function unpack(text, Type) {
  const raw = atob(text), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  return new Type(bytes.buffer);
}

class Track {
  constructor({ start, end, anchors, offsets }) {
    Object.assign(this, { start, end, anchors: unpack(anchors, Float32Array), offsets: unpack(offsets, Int16Array) });
    this.frames = this.anchors.length / 3;
    this.count = this.offsets.length / this.anchors.length;
  }

  stored(frame, point) {
    const at = 3 * (frame * this.count + point);
    if (this.offsets[at] === ABSENT) return null;
    return [0, 1, 2].map((axis) => this.anchors[3 * frame + axis] + this.offsets[at + axis] / 1000);
  }

  // One point at a time, or null where it is not tracked. The first and last frames hold outside the track.
  point(time, point) {
    const place = Math.max(0, Math.min(1, (time - this.start) / (this.end - this.start || 1))) * (this.frames - 1);
    const [before, after] = [Math.floor(place), Math.ceil(place)].map((frame) => this.stored(frame, point));
    return before && after && mix(before, after, place % 1);
  }

  points(time) {
    return Array.from({ length: this.count }, (_, point) => this.point(time, point));
  }
}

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

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function toggle(parent, text, color) {
  const label = add(byId(parent), "label");
  const box = add(label, "input", { type: "checkbox", checked: true, onchange: () => (stale = true) });
  box.style.accentColor = color;
  label.append(` ${text}`);
  return box;
}

function minutes(seconds) {
  const tenths = Math.round(Math.max(0, seconds) * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const stage = new Stage(byId("stage"));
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
  color: futureColor(mode),
  shown: toggle("futures", `${mode + 1}. ${data.futureText[mode] ?? ""}`, futureColor(mode)),
}));
const rows = data.timeline.map(([start, , text]) =>
  add(byId("timeline"), "button", { textContent: `${minutes(start)} ${text}`, onclick: () => seek(start + 1e-3) }),
);

// The camera starts ahead of the wearer and to one side, where a stride is easiest to see.
const across = minus(body.point(0, 19), body.point(0, 15));
const view = { azimuth: Math.atan2(across[1], across[0]) - 0.6, elevation: 0.42, zoom: 1 };
let time = 0, playing = false, stale = true, current, lastTick;

function seek(seconds) {
  time = Math.max(0, Math.min(data.end, seconds));
  stale = true;
}

function play(on) {
  playing = on;
  byId("play").textContent = on ? "Pause" : "Play";
}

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
  byId("seek").value = time;
  byId("time").textContent = `${over ? "Future · " : ""}${minutes(time)} / ${minutes(data.end)}`;
  byId("time").title = `${(data.clock + time).toFixed(2)} s on the recording's clock`;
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

function tick(stamp) {
  if (playing) {
    const step = Math.min(0.25, (stamp - (lastTick ?? stamp)) / 1000) * byId("speed").value;
    seek(time >= data.end ? 0 : time + step);
  }
  lastTick = stamp;
  if (stale) draw();
  stale = false;
  requestAnimationFrame(tick);
}

// index.html#t=12.5 opens paused at that second.
function followAddress() {
  const wanted = parseFloat(new URLSearchParams(location.hash.slice(1)).get("t"));
  seek(wanted || 0);
  play(Number.isNaN(wanted) && !matchMedia("(prefers-reduced-motion: reduce)").matches);
}

byId("futures-heading").hidden = byId("skip").hidden = !futures.length;
byId("play").onclick = () => play(!playing);
byId("skip").onclick = () => {
  seek(data.now - 1);
  play(true);
};
byId("seek").max = data.end;
byId("seek").oninput = (event) => seek(Number(event.target.value));
stage.canvas.onpointerdown = (event) => stage.canvas.setPointerCapture(event.pointerId);
stage.canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  view.azimuth -= event.movementX / 150;
  view.elevation = Math.max(0.02, Math.min(1.5, view.elevation + event.movementY / 150));
  stale = true;
};
stage.canvas.onwheel = (event) => {
  event.preventDefault();
  view.zoom = Math.max(0.3, Math.min(8, view.zoom * 1.1 ** Math.sign(event.deltaY)));
  stale = true;
};
onkeydown = (event) => {
  if (event.target !== document.body) return;
  if (event.key === " ") play(!playing);
  seek(time + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0));
};
onresize = () => (stale = true);
onhashchange = followAddress;
followAddress();
draw();
requestAnimationFrame(tick);
