/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The flame graph page. Names are untrusted: they enter the page only as textContent. */
"use strict";

const ROW_PIXELS = 19;
const MIN_FRAME_PIXELS = 2;
const MIN_LABEL_PIXELS = 24;
const HOTTEST_ROWS = 40;
const DRAG_PIXELS = 4;

/* In the order of enum flame_kind. */
const KINDS = [
	{ name: "process", hue: 150, spread: 20, saturation: 32 },
	{ name: "user", hue: 18, spread: 28, saturation: 82 },
	{ name: "kernel", hue: 200, spread: 22, saturation: 62 },
	{ name: "inlined", hue: 56, spread: 10, saturation: 62 },
	{ name: "unnamed", hue: 220, spread: 0, saturation: 6 },
];

const byId = id => document.getElementById(id);
const { summary, nodes, cells: cellNumbers } = JSON.parse(byId("data").textContent);
const isDiff = summary.sides.length === 2;

/* The data */

function inGroups(flat, size, make) {
	return Array.from({ length: flat.length / size },
		(_, i) => make(...flat.slice(i * size, (i + 1) * size)));
}

const labels = inGroups(summary.labels, 3, (name, library, kind) => ({ name, library, kind }));
const stacksByNode = new Map();

/* A stack's path holds its labels, from the leaf to the process. */
function stackOf(leaf) {
	if (!stacksByNode.has(leaf)) {
		const path = [];

		for (let node = leaf; node >= 0; node -= nodes[2 * node])
			path.push(nodes[2 * node + 1]);
		stacksByNode.set(leaf, { path, matches: false, ...noAmount() });
	}
	return stacksByNode.get(leaf);
}

const cells = inGroups(cellNumbers, 4,
	(node, column, samples, period) => ({ stack: stackOf(node), column, samples, period }));
const stacks = [...stacksByNode.values()];

/* width is what a frame is drawn by; before and after are periods a second. */
function noAmount() {
	return { width: 0, samples: 0, before: 0, after: 0 };
}

function addAmount(sum, amount) {
	sum.width += amount.width;
	sum.samples += amount.samples;
	sum.before += amount.before;
	sum.after += amount.after;
}

const view = {
	inverted: false,
	zoom: [], /* labels from the root down */
	range: null, /* first and last column */
	matching: null, /* whether each label matches the search */
	root: null,
};

function weighStacks() {
	const widths = byId("widths").value;

	for (const stack of stacks)
		Object.assign(stack, noAmount());
	for (const { stack, column, samples, period } of cells) {
		if (isDiff) {
			const side = column ? "after" : "before";
			const perSecond = period / summary.sides[column].seconds;

			stack[side] += perSecond;
			stack.width += widths === "both" || widths === side ? perSecond : 0;
		} else if (inRange(column)) {
			stack.width += period;
			stack.samples += samples;
		}
	}
	view.root = makeBox(null, -1);
	for (const stack of stacks)
		if (isDiff || stack.samples > 0)
			addToBox(view.root, stack);
}

function inRange(column) {
	return !view.range || (column >= view.range[0] && column <= view.range[1]);
}

/* A box is one frame of the graph. Its children are worked out when they are first drawn. */
function makeBox(parent, label) {
	return { parent, label, depth: parent ? parent.depth + 1 : 0, stacks: [], ...noAmount() };
}

function addToBox(box, stack) {
	box.stacks.push(stack);
	addAmount(box, stack);
}

function groupStacks(box, labelOf) {
	const groups = new Map();

	for (const stack of box.stacks) {
		const label = labelOf(stack.path);

		if (label === undefined)
			continue;
		if (!groups.has(label))
			groups.set(label, makeBox(box, label));
		addToBox(groups.get(label), stack);
	}
	return [...groups.values()];
}

function childrenOf(box) {
	if (!box.children) {
		const labelOf = path => path[view.inverted ? box.depth : path.length - 1 - box.depth];

		box.children = groupStacks(box, labelOf).sort((a, b) => b.width - a.width);
	}
	return box.children;
}

/* As much of the zoom as has samples in the range. */
function zoomedBox() {
	let box = view.root;

	for (const label of view.zoom) {
		const child = childrenOf(box).find(other => other.label === label && other.width > 0);

		if (!child)
			break;
		box = child;
	}
	return box;
}

/* Words */

const number = value => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const count = (value, noun) => `${value.toLocaleString("en")} ${noun}${value === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
const signed = (value, text) => (value < 0 ? "\u2212" : "+") + text;
const nameOf = box => (box.parent ? labels[box.label].name : "all");

function duration(ms) {
	const [size, unit] = [[864e5, "d"], [36e5, "h"], [6e4, "min"], [1e3, "s"]]
		.find(([length]) => ms >= length) || [1, "ms"];

	return `${number(ms / size)} ${unit}`;
}

function rate(perSecond) {
	if (summary.hasWaits)
		return `${number(perSecond / 1e9)} threads`;
	return summary.isClock ? `${number(perSecond / 1e7)}% of a CPU` : `${number(perSecond)}/s`;
}

function moment(ms, { date = false, fraction = false } = {}) {
	if (!summary.sides[0].wallClock)
		return `${(ms / 1000).toFixed(fraction ? 2 : 0)} s`;
	const local = new Date(ms - new Date(ms).getTimezoneOffset() * 6e4).toISOString();

	return local.slice(date ? 0 : 11, fraction ? 22 : 19).replace("T", " ");
}

function describeSide(side) {
	const recorded = `${duration(1000 * side.seconds)} recorded`;
	const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
	const date = side.end - side.start > 12 * 36e5;

	return side.wallClock ?
		`${moment(side.start, { date: true })} to ${moment(side.end, { date })} ${zone}` +
			` \u00b7 ${recorded}` :
		recorded;
}

function describeFlaw({ kind, start, end, count: times, cause, host }) {
	const when = (host ? ` on ${host}` : "") + (start ? ` at ${moment(start, { date: true })}` : "");

	return {
		gap: `Gap of ${duration(end - start)}${when}: ${cause}`,
		loss: `${count(times, "sample")} lost${when}`,
		throttle: `Sampling throttled ${count(times, "time")}${when}`,
		damage: `Damaged: ${cause}`,
	}[kind];
}

function describeBox(box) {
	const lines = [nameOf(box), box.parent ? labels[box.label].library : ""];
	const change = box.after - box.before;

	if (isDiff) {
		const relative = box.before ? signed(change, percent(Math.abs(change), box.before)) : "new";

		return [...lines, `Before: ${rate(box.before)}`, `After: ${rate(box.after)}`,
			`Change: ${signed(change, rate(Math.abs(change)))} (${relative})`];
	}
	lines.push(`${percent(box.width, view.root.width)} \u00b7 ${count(box.samples, "sample")}` +
		(summary.isClock ? ` \u00b7 ${duration(box.width / 1e6)} of CPU time` : "") +
		(summary.hasWaits ? ` \u00b7 ${duration(box.width / 1e6)}` : ""));
	if (box.parent && !view.inverted) {
		const self = childrenOf(box).reduce((left, child) => left - child.width, box.width);

		lines.push(`${percent(Math.max(self, 0), view.root.width)} in itself`);
	}
	return lines;
}

/* Drawing */

function element(tag, { text = "", className = "", style = {} } = {}, ...children) {
	const made = document.createElement(tag);

	made.textContent = text;
	if (className)
		made.className = className;
	for (const [property, value] of Object.entries(style))
		made.style.setProperty(property, value);
	made.append(...children);
	return made;
}

function colour(hue, saturation) {
	return { "--hue": hue, "--saturation": `${saturation}%` };
}

function colourOf(box) {
	if (isDiff) {
		const change = (box.after - box.before) / Math.max(box.after, box.before);

		return colour(change > 0 ? 4 : 215, Math.round(90 * Math.abs(change) ** 0.75));
	}
	const kind = KINDS[box.parent ? labels[box.label].kind : 0];
	const hash = [...nameOf(box).slice(0, 64)]
		.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 997, 7);

	return colour(kind.hue + kind.spread * hash / 997, kind.saturation);
}

const boxesByElement = new WeakMap();

function drawGraph(zoomed) {
	const graph = byId("graph"), drawn = document.createDocumentFragment();
	const scale = graph.clientWidth / zoomed.width;
	const waiting = [[zoomed, 0]];
	let rows = 0;

	function drawBox(box, left, pixels, className) {
		const frame = element("div", {
			text: pixels >= MIN_LABEL_PIXELS ? nameOf(box) : "",
			className: className + (view.matching && view.matching[box.label] ? " match" : ""),
			style: {
				left: `${left}px`,
				top: `${box.depth * ROW_PIXELS}px`,
				width: `${pixels}px`,
				...colourOf(box),
			},
		});

		boxesByElement.set(frame, box);
		drawn.append(frame);
		rows = Math.max(rows, box.depth + 1);
	}

	for (let box = zoomed.parent; box; box = box.parent)
		drawBox(box, 0, graph.clientWidth, "frame above");
	while (zoomed.width > 0 && waiting.length > 0) {
		let [box, left] = waiting.pop();

		drawBox(box, left, box.width * scale, "frame");
		for (const child of childrenOf(box)) {
			if (child.width * scale >= MIN_FRAME_PIXELS)
				waiting.push([child, left]);
			left += child.width * scale;
		}
	}
	graph.replaceChildren(rows ? drawn : "No samples in this range.");
	graph.style.height = `${rows * ROW_PIXELS}px`;
}

function drawHottest(zoomed) {
	const size = box => (isDiff ? Math.abs(box.after - box.before) : box.width);
	const boxes = groupStacks(zoomed, path => path[0]).sort((a, b) => size(b) - size(a));

	const [unit, figureOf] =
		summary.isClock ? ["% of a CPU", perSecond => (perSecond / 1e7).toFixed(1)] :
			summary.hasWaits ? ["threads", perSecond => (perSecond / 1e9).toFixed(2)] :
				["events a second", number];

	byId("hottest-title").textContent =
		isDiff ? `Greatest changes, in ${unit}` : "Hottest in themselves";
	byId("hottest").replaceChildren(...boxes.slice(0, HOTTEST_ROWS).map(box => {
		const figure = isDiff ?
			signed(box.after - box.before, figureOf(size(box))) :
			percent(box.width, view.root.width);
		const button = element("button", { style: { "--share": percent(size(box), size(boxes[0])) } },
			element("b", { text: figure }), element("span", { text: nameOf(box) }));

		button.title = `${nameOf(box)}\n${labels[box.label].library}`;
		button.onclick = () => setSearch(`"${nameOf(box)}"`);
		return element("li", {}, button);
	}));
}

/* The timeline. Times are milliseconds, and a column is one slot. */

const nColumns = cells.reduce((most, cell) => Math.max(most, cell.column + 1), 0);
const columnStart = column => summary.firstSlot + column * summary.slotLength;

/* The recorded time, unless the samples would be a sliver of it. */
function timelineSpan() {
	const first = columnStart(0), last = columnStart(nColumns), { start, end } = summary.sides[0];

	return end - start > 4 * (last - first) ?
		[first, last] : [Math.min(first, start), Math.max(last, end)];
}

function placeInTime(start, end) {
	const [first, last] = timelineSpan(), share = ms => `${100 * ms / (last - first)}%`;

	return { left: share(start - first), width: share(end - start) };
}

function timeAt(event) {
	const [first, last] = timelineSpan(), { left, width } = byId("plot").getBoundingClientRect();

	return first + (last - first) * Math.min(Math.max((event.clientX - left) / width, 0), 0.9999);
}

const columnAt = event => Math.floor((timeAt(event) - summary.firstSlot) / summary.slotLength);

/* In periods a second. */
function columnRates(wanted) {
	const rates = new Array(nColumns).fill(0);

	for (const { stack, column, period } of cells)
		if (wanted(stack))
			rates[column] += 1000 * period / summary.slotLength;
	return rates;
}

const allRates = summary.slotLength ? columnRates(() => true) : [];

function drawTimeline() {
	const peak = Math.max(...allRates), selected = byId("selected");
	const bars = (rates, className) => rates.map((value, column) => value > 0 && element("div", {
		className: className + (inRange(column) ? "" : " outside"),
		style: {
			...placeInTime(columnStart(column), columnStart(column + 1)),
			height: `${88 * value / peak}%`,
		},
	})).filter(Boolean);

	byId("bars").replaceChildren(...bars(allRates, "all"),
		...(view.matching ? bars(columnRates(stack => stack.matches), "match") : []));
	byId("scale").textContent = `${summary.isClock ? "CPU use" : summary.event}, peak ${rate(peak)}`;
	byId("range").textContent = "Drag to select a range";
	selected.hidden = !view.range;
	if (view.range) {
		const start = columnStart(view.range[0]), end = columnStart(view.range[1] + 1);
		const format = { fraction: summary.slotLength < 1000, date: summary.slotLength >= 6e5 };

		Object.assign(selected.style, placeInTime(start, end));
		byId("range").textContent = `${moment(start, format)} to ${moment(end, format)}` +
			` \u00b7 ${duration(end - start)} \u00b7 ${count(view.root.samples, "sample")}`;
	}
}

function drawAxis() {
	const [first, last] = timelineSpan(), ticks = [];
	const least = (last - first) * 150 / byId("axis").clientWidth;
	const step = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5,
		108e5, 216e5, 432e5, 864e5].find(ms => ms >= least) || 864e5 * Math.ceil(least / 864e5);
	const shift = new Date(first).getTimezoneOffset() * 6e4;

	for (let ms = Math.ceil((first - shift) / step) * step + shift; ms < last - least / 2; ms += step)
		ticks.push(element("span", {
			text: moment(ms, { date: step >= 108e5, fraction: step < 1e3 }),
			style: { left: placeInTime(ms, ms).left },
		}));
	byId("axis").replaceChildren(...ticks);
}

function draw() {
	const zoomed = zoomedBox();
	const matched = view.root.stacks.reduce((sum, stack) => sum + stack.matches * stack.width, 0);

	drawGraph(zoomed);
	drawHottest(zoomed);
	if (summary.slotLength) {
		drawTimeline();
		drawAxis();
	}
	byId("matched").textContent = view.matching ? `${percent(matched, view.root.width)} match` : "";
	byId("invert").setAttribute("aria-pressed", view.inverted);
	byId("reset").disabled = !view.range && !view.matching && view.zoom.length === 0;
}

/* What the user does */

/* "/regex/", "\"exact name\"", or any part of a name. */
function makeMatcher(text) {
	if (/^".+"$/.test(text))
		return name => name === text.slice(1, -1);
	if (/^\/.+\/$/.test(text)) {
		try {
			const pattern = new RegExp(text.slice(1, -1), "i");

			return name => pattern.test(name);
		} catch (error) {
			return () => false; /* it is still being typed */
		}
	}
	return name => name.toLowerCase().includes(text.toLowerCase());
}

function setSearch(text) {
	const matches = makeMatcher(text);

	byId("search").value = text;
	view.matching = text ? labels.map(label => matches(label.name)) : null;
	for (const stack of stacks)
		stack.matches = text !== "" && stack.path.some(label => view.matching[label]);
	draw();
}

function update(changes) {
	Object.assign(view, changes);
	weighStacks();
	draw();
}

function reset() {
	update({ zoom: [], range: null });
	setSearch("");
}

function showTooltip(event, lines) {
	const tooltip = byId("tooltip");

	tooltip.hidden = lines.length === 0;
	tooltip.replaceChildren(...lines.filter(Boolean).map(text => element("div", { text })));
	const below = event.clientY + 18, above = event.clientY - tooltip.offsetHeight - 10;

	tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8)}px`;
	tooltip.style.top = `${below + tooltip.offsetHeight < innerHeight ? below : above}px`;
}

function setUpGraph() {
	const graph = byId("graph");

	graph.onpointermove = event => showTooltip(event,
		boxesByElement.has(event.target) ? describeBox(boxesByElement.get(event.target)) : []);
	graph.onpointerleave = event => showTooltip(event, []);
	graph.onclick = event => {
		if (!boxesByElement.has(event.target))
			return;
		view.zoom = [];
		for (let box = boxesByElement.get(event.target); box.parent; box = box.parent)
			view.zoom.unshift(box.label);
		draw();
	};
}

function setUpTimeline() {
	const plot = byId("plot"), [first, last] = timelineSpan();
	const flaws = summary.sides[0].flaws.filter(flaw => flaw.end >= first && flaw.start <= last);
	let drag = null;

	function describeTime(event) {
		const time = timeAt(event), near = 3 * (last - first) / plot.clientWidth;

		return [moment(time, { date: true }), rate(allRates[columnAt(event)] || 0),
			...flaws.filter(flaw => time >= flaw.start - near && time <= flaw.end + near)
				.slice(0, 3).map(describeFlaw)];
	}

	byId("timeline").hidden = false;
	byId("marks").append(...flaws.map(flaw =>
		element("div", { className: flaw.kind, style: placeInTime(flaw.start, flaw.end) })));
	plot.onpointerdown = event => {
		drag = { x: event.clientX, column: columnAt(event), moved: false };
		plot.setPointerCapture(event.pointerId);
	};
	plot.onpointermove = event => {
		showTooltip(event, drag ? [] : describeTime(event));
		if (!drag || (!drag.moved && Math.abs(event.clientX - drag.x) < DRAG_PIXELS))
			return;
		const range = [drag.column, columnAt(event)].sort((a, b) => a - b);

		drag.moved = true;
		if (String(range) !== String(view.range))
			update({ range });
	};
	plot.onpointerup = () => {
		if (drag && !drag.moved)
			update({ range: null });
		drag = null;
	};
	plot.onpointerleave = event => showTooltip(event, []);
}

function setUpControls() {
	const search = byId("search");
	const invert = () => update({ inverted: !view.inverted, zoom: [] });

	search.oninput = () => setSearch(search.value);
	byId("invert").onclick = invert;
	byId("reset").onclick = reset;
	byId("widths").hidden = !isDiff;
	byId("widths").onchange = () => update({});
	window.onresize = draw;
	document.onkeydown = event => {
		const isShortcut = !event.target.matches("input, select") &&
			!event.ctrlKey && !event.metaKey && !event.altKey;

		if (event.key === "Escape") {
			search.blur();
			reset();
		} else if (isShortcut && event.key === "i") {
			invert();
		} else if (isShortcut && event.key === "/") {
			search.focus();
			event.preventDefault();
		}
	};
}

function writeHeading() {
	const samples = cells.reduce((sum, cell) => sum + cell.samples, 0);
	const sides = summary.sides.map(describeSide);

	document.title = byId("title").textContent = summary.title;
	byId("subtitle").textContent = isDiff ?
		`Before: ${sides[0]}\nAfter: ${sides[1]}` :
		`${count(samples, "sample")} of ${summary.event} \u00b7 ${sides[0]}`;
	if (summary.thinned)
		byId("hint").textContent = "Too many stacks for one page: rare ones are thinned out";
}

function writeFlaws() {
	const flaws = summary.sides.flatMap(side => side.flaws);
	const total = kind => flaws.filter(flaw => flaw.kind === kind).length;
	const lost = summary.sides.reduce((sum, side) => sum + side.lost, 0);

	byId("flaws").hidden = flaws.length === 0;
	byId("flaws").firstChild.textContent = "Incomplete: " + [
		total("gap") && count(total("gap"), "gap"),
		lost && count(lost, "lost sample"),
		total("throttle") && "throttled sampling",
		total("damage") && count(total("damage"), "damaged file"),
	].filter(Boolean).join(", ");
	byId("flaws").lastChild.append(...flaws.map(flaw => element("li", { text: describeFlaw(flaw) })));
}

function writeLegend() {
	const entry = (name, swatch) => element("span", {}, element("i", swatch), name);
	const marks = [...new Set([...byId("marks").children].map(mark => mark.className))];
	const colours = isDiff ?
		[["grew", 4, 90], ["unchanged", 4, 0], ["shrank", 215, 90]] :
		KINDS.filter((_, kind) => labels.some(label => label.kind === kind))
			.map(kind => [kind.name, kind.hue + kind.spread / 2, kind.saturation]);

	byId("legend").append(
		...colours.map(([name, hue, saturation]) => entry(name, { style: colour(hue, saturation) })),
		...marks.map(className => entry(className, { className })));
}

writeHeading();
writeFlaws();
if (summary.slotLength)
	setUpTimeline();
writeLegend();
setUpGraph();
setUpControls();
update({});
