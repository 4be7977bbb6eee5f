// What part of a plan is in sight, and how the mouse, fingers and keys move it.

const MARGIN_PX = 14;
const MOST_ZOOM = 60;
export const CLOSE_ZOOM = 1.4; // a closer view needs a locator; one less close is not worth the loss of the whole
const KEY_STEP_PX = 80;
const DRAG_PX = 5; // a press that moves less is a click
const LEGIBLE_PX = 60; // a room in alarm is shown about this wide at the least, if the others in alarm still fit

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Camera {
  zoom = 1;
  centre = [0.5, 0.5]; // as shares of the plan, so that storeys stay lined up
  stage = [0, 0]; // in pixels
  plan = { width: 1, height: 1 };
  #wanted = null; // the rooms to keep in sight, until a person takes over
  #pointers = new Map();
  #dragged = 0;

  constructor(moved) {
    this.moved = moved;
  }

  /** Pixels for one unit of the plan. */
  get scale() {
    const [width, height] = this.stage.map((size) => Math.max(size - 2 * MARGIN_PX, 1));
    return this.zoom * Math.min(width / this.plan.width, height / this.plan.height);
  }

  get #extent() {
    return [this.plan.width * this.scale, this.plan.height * this.scale];
  }

  /** The place on the stage of the plan's top left corner. */
  get corner() {
    return this.#extent.map((size, axis) => this.stage[axis] / 2 - this.centre[axis] * size);
  }

  show(plan) {
    this.plan = plan;
    if (this.#wanted) this.#frame(this.#wanted(plan));
    this.zoom = clamp(this.zoom, 1, MOST_ZOOM);
    this.centre = this.#extent.map((size, axis) => {
      const half = Math.min(0.5, (this.stage[axis] / 2 - MARGIN_PX) / size);
      return clamp(this.centre[axis], half, 1 - half);
    });
  }

  /** `wanted` gives a plan's rooms that must be in sight. With none, the whole plan is. */
  follow(wanted) {
    this.#wanted = wanted;
  }

  #frame(rooms) {
    this.zoom = 1;
    if (!rooms.length) return;
    const edge = (pick, side) => pick(...rooms.map(({ box }) => box[side]));
    const [left, top, right, bottom] = [edge(Math.min, 0), edge(Math.min, 1), edge(Math.max, 2), edge(Math.max, 3)];
    const usual = this.plan.width / 15; // for a room that is only a point
    const smallest = Math.min(
      ...rooms.map(({ box, path }) => (path ? Math.sqrt((box[2] - box[0]) * (box[3] - box[1])) : usual)),
    );
    const fitting = 0.8 * Math.min(this.stage[0] / (right - left), this.stage[1] / (bottom - top));
    const zoom = Math.min(LEGIBLE_PX / smallest, fitting) / this.scale;
    this.zoom = zoom > CLOSE_ZOOM ? zoom : 1;
    this.centre = [(left + right) / 2 / this.plan.width, (top + bottom) / 2 / this.plan.height];
  }

  /** Zoom about a point of the stage, and shift by so many pixels. */
  move(factor, shift = [0, 0], about = this.stage.map((size) => size / 2)) {
    const [before, corner] = [this.#extent, this.corner];
    this.#wanted = null;
    this.zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    this.centre = this.#extent.map(
      (size, axis) =>
        (about[axis] - corner[axis]) / before[axis] + (this.stage[axis] / 2 - about[axis] - shift[axis]) / size,
    );
    this.moved();
  }

  whole() {
    this.move(0);
  }

  /** The attributes that make an element the stage. */
  handlers = {
    onwheel: (event) => {
      if (event.deltaY > 0 && this.zoom === 1 && !event.ctrlKey) return; // the page scrolls instead
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.move(2 ** (-clamp(pixels, -200, 200) / (event.ctrlKey ? 100 : 300)), [0, 0], pointOf(event));
    },
    onpointerdown: (event) => {
      if (event.isPrimary) this.#pointers.clear();
      if (event.button === 0) this.#pointers.set(event.pointerId, pointOf(event));
      this.#dragged = 0;
    },
    onpointermove: (event) => {
      if (!this.#pointers.has(event.pointerId) || !event.buttons) return;
      const before = gesture(this.#pointers);
      this.#pointers.set(event.pointerId, pointOf(event));
      const after = gesture(this.#pointers);
      const shift = after.middle.map((at, axis) => at - before.middle[axis]);
      this.#dragged += Math.hypot(...shift);
      if (this.#dragged < DRAG_PX) return;
      event.currentTarget.setPointerCapture(event.pointerId); // the click then goes to the stage, not to a room
      this.move(after.spread / before.spread || 1, shift, before.middle);
    },
    onpointerup: (event) => this.#pointers.delete(event.pointerId),
    onpointercancel: (event) => this.#pointers.delete(event.pointerId),
    ondragstart: (event) => event.preventDefault(),
    onclick: (event) => {
      if (event.detail && this.#dragged >= DRAG_PX) event.preventDefault();
    },
    onkeydown: (event) => {
      const shift = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
      const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey || (!shift && factor === undefined)) return;
      event.preventDefault();
      this.move(
        factor ?? 1,
        shift?.map((way) => way * KEY_STEP_PX),
      );
    },
  };
}

function pointOf({ clientX, clientY, currentTarget }) {
  const { left, top } = currentTarget.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function gesture(pointers) {
  const [first, second = first] = pointers.values();
  const middle = first.map((at, axis) => (at + second[axis]) / 2);
  return { middle, spread: Math.hypot(first[0] - second[0], first[1] - second[1]) };
}
