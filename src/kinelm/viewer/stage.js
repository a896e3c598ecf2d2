// Draws points, lines and bodies in perspective on a 2D canvas. Metres, Z up.

const NEAR = 0.2;
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const mix = (a, b, weight) => a.map((value, axis) => value + (b[axis] - value) * weight);

class Stage {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  // Clears the canvas and looks at `target` from where a sphere of `radius` around it fills the view.
  aim(target, radius, azimuth, elevation) {
    const { canvas, pen } = this;
    const ratio = Math.min(devicePixelRatio, 2);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.ceil(size * ratio) || 1);
    if (!this.image || width !== canvas.width || height !== canvas.height) {
      Object.assign(canvas, { width, height });
      this.image = pen.createImageData(width, height);
      this.depths = new Float32Array(width * height);
    }
    const [ca, sa, ce, se] = [Math.cos(azimuth), Math.sin(azimuth), Math.cos(elevation), Math.sin(elevation)];
    this.axes = [[-sa, ca, 0], [ca * se, sa * se, -ce], [-ca * ce, -sa * ce, -se]]; // right, down, forward
    this.target = target;
    this.distance = radius * 2.6;
    this.eye = minus(target, this.axes[2].map((value) => value * this.distance));
    this.focal = 1.2 * Math.min(width, height);
    pen.clearRect(0, 0, width, height);
    pen.lineCap = "round";
  }

  inCamera(point) {
    const offset = minus(point, this.eye);
    return this.axes.map((axis) => dot(axis, offset));
  }

  pixel([x, y, z]) {
    return [this.canvas.width / 2 + (this.focal * x) / z, this.canvas.height / 2 + (this.focal * y) / z];
  }

  // Leaves out the ceiling, and whatever is tall and in front of the wearer, so that the room is open.
  cloud(points, colors) {
    const { width, height } = this.canvas;
    const { depths, focal, eye, target, distance } = this;
    const [[rx, ry], [dx, dy, dz], [fx, fy, fz]] = this.axes;
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const level = Math.hypot(fx, fy);
    depths.fill(Infinity);
    for (let i = 0; i < colors.length; i++) {
      const x = points[3 * i] - eye[0], y = points[3 * i + 1] - eye[1], z = points[3 * i + 2] - eye[2];
      const depth = fx * x + fy * y + fz * z;
      const inFront = (fx * x + fy * y) / level < distance * level - 1;
      if (depth < NEAR || points[3 * i + 2] > target[2] + (inFront ? 0.2 : 1.2)) continue;
      const scale = focal / depth, size = Math.max(1, Math.min(6, Math.round(0.022 * scale)));
      const u = Math.round(width / 2 + (rx * x + ry * y) * scale);
      const v = Math.round(height / 2 + (dx * x + dy * y + dz * z) * scale);
      if (u < 0 || v < 0 || u + size > width || v + size > height) continue;
      for (let row = v; row < v + size; row++) {
        for (let at = row * width + u, stop = at + size; at < stop; at++) {
          if (depth < depths[at]) {
            depths[at] = depth;
            pixels[at] = colors[i];
          }
        }
      }
    }
    this.pen.putImageData(this.image, 0, 0);
  }

  // A line `thickness` metres wide. One whose ends coincide is a ball.
  line(from, to, color, thickness) {
    if (!from || !to) return;
    let [near, far] = [this.inCamera(from), this.inCamera(to)].sort((a, b) => a[2] - b[2]);
    if (far[2] <= NEAR) return;
    if (near[2] < NEAR) near = mix(near, far, (NEAR - near[2]) / (far[2] - near[2]));
    const { pen } = this;
    const [u, v] = this.pixel(far);
    pen.strokeStyle = color;
    pen.lineWidth = Math.max(1, (2 * thickness * this.focal) / (near[2] + far[2]));
    pen.beginPath();
    pen.moveTo(...this.pixel(near));
    pen.lineTo(u + 0.01, v);
    pen.stroke();
  }

  floor() {
    const reach = Math.min(40, Math.ceil(this.distance * 1.5));
    const [x, y] = this.target.map(Math.round);
    for (let step = -reach; step <= reach; step++) {
      this.line([x + step, y - reach, 0], [x + step, y + reach, 0], "#5b667530", 0);
      this.line([x - reach, y + step, 0], [x + reach, y + step, 0], "#5b667530", 0);
    }
  }

  body(joints, parents, color, thickness) {
    const [neck, head] = [joints[5], joints[6]];
    const shadow = (point) => [point[0], point[1], 0];
    for (let joint = 1; joint < joints.length; joint++) {
      this.line(shadow(joints[joint]), shadow(joints[parents[joint]]), "#1c243014", thickness);
    }
    for (let joint = 1; joint < joints.length; joint++) {
      this.line(joints[joint], joints[parents[joint]], color, thickness);
    }
    const skull = mix(neck, head, 1.7);
    this.line(skull, skull, color, 0.11 + thickness * 1.5);
  }
}
