// Draws the data of replay.py with BokehJS. A user's text only ever becomes a text node.
"use strict";
(() => {
  const $ = (id) => document.getElementById(id);
  const data = JSON.parse($("replay-data").textContent);
  const [BLUE, ORANGE, GREY, BLACK] = ["#0072b2", "#e69f00", "#b8b8b8", "#222222"];
  Bokeh.logger.set_level("warn");
  const { Tap } = Bokeh.require("core/bokeh_events");
  const edges = data.edges_s;
  const steps = edges.length - 1;
  const numbers = data.ids.map((_, node) => node);
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const most = (values) => values.reduce((a, b) => Math.max(a, b ?? 0), 0);
  const show = (value, digits = 4) => value.toLocaleString("en", { maximumSignificantDigits: digits });
  const source = (columns) => new Bokeh.ColumnDataSource({ data: columns });
  const field = (name) => ({ field: name });
  const range = (start, end) => new Bokeh.Range1d({ start, end });
  const plain = (text) => new Bokeh.PlainText({ text });
  const [unit, seconds] = [["days", 86400], ["hours", 3600], ["s", 1]].find(
    ([, length]) => edges[steps] >= 3 * length || length === 1,
  );

  function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  }

  function figure(options) {
    const made = Bokeh.Plotting.figure({ sizing_mode: "stretch_width", toolbar_location: null, tools: "", ...options });
    made.toolbar.logo = null;
    for (const axis of [...made.below, ...made.left]) axis.axis_label_text_font_style = "normal";
    return made;
  }

  // The map.
  const dots = source({ x: [], y: [], size: [], marker: [], fill: [] });
  const lines = source({ x0: [], y0: [], x1: [], y1: [] });
  const ring = source({ x: [], y: [] });
  const names = source({ x: [], y: [], text: [] });
  const everywhere = [...data.places, ...data.moves.map((move) => move.slice(2))];
  const map = figure({ height: 400, match_aspect: data.placed, toolbar_location: "below", tools: "pan,box_zoom,reset" });
  map.xgrid.visible = map.ygrid.visible = false;
  [map.xaxis.axis_label, map.yaxis.axis_label] = ["x (m)", "y (m)"];
  map.xaxis.visible = map.yaxis.visible = data.placed;
  const corners = [0, 1].map((axis) => {
    const values = everywhere.map((place) => place[axis]);
    const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
    return [low - (high - low || 1) / 25, high + (high - low || 1) / 25];
  });
  map.scatter(...corners, { visible: true, alpha: 0 });
  map.segment({ x0: field("x0"), y0: field("y0"), x1: field("x1"), y1: field("y1"), source: lines, color: GREY });
  const xy = { x: field("x"), y: field("y") };
  map.scatter({ ...xy, size: field("size"), marker: field("marker"), fill_color: field("fill"), line_color: BLACK, line_width: 0.8, source: dots });
  map.scatter({ ...xy, size: 28, fill_alpha: 0, line_color: BLACK, line_width: 2, source: ring });
  map.text({ ...xy, text: field("text"), x_offset: 7, y_offset: -3, text_font_size: "10px", source: names });
  const base = Math.min(8, Math.max(2.5, 110 / Math.sqrt(numbers.length)));
  const busiest = most((data.frames ?? []).map(most)) || 1;
  $("key").textContent =
    "The root is a square, a dead node a cross, and one that lost a value in this step a triangle. " +
    (data.frames ? "A node's size grows with its frames. " : "Traffic needs full traces. ") +
    (data.placed ? "" : "The positions are not known. ") +
    "Click a node.";

  // Delivery, latency and power.
  const middles = edges.slice(1).map((end, step) => (edges[step] + end) / 2 / seconds);
  const cursors = [];
  const series = [
    ["delivery (%)", data.delivery, (value) => `${show(value)}% delivered`],
    ["latency (s)", data.latency_s, (value) => `latency ${show(value)} s`],
    ["power (mW)", data.power_mw, (value) => `${show(value)} mW a node`],
  ].filter(([, values]) => values?.some((value) => value !== null));
  const charts = series.map(([label, values], row) => {
    const last = row === series.length - 1;
    const chart = figure({
      height: 370 / series.length + 30 * last,
      min_border_left: 64,
      min_border_right: 16,
      x_range: range(0, edges[steps] / seconds),
      y_range: range(0, 1.08 * (label.includes("%") ? 100 : most(values) || 1)),
      y_axis_label: label,
      x_axis_label: last ? `time (${unit})` : "",
    });
    chart.left[0].ticker.desired_num_ticks = 3;
    const known = middles.map((x, step) => [x, values[step]]).filter(([, y]) => y !== null);
    const points = [0, 1].map((axis) => known.map((point) => point[axis]));
    chart.line(...points, { color: BLUE });
    chart.scatter(...points, { color: BLUE, size: 2.5 });
    cursors.push(new Bokeh.Span({ dimension: "height", location: 0, line_dash: "dashed" }));
    chart.add_layout(cursors[row]);
    chart.on_event(Tap, ({ x }) => seek(edges.findLastIndex((edge) => edge <= x * seconds)));
    return chart;
  });

  let places = data.places;

  function seek(step) {
    $("time").value = step;
    draw();
  }

  function draw() {
    const step = Number($("time").value);
    const chosen = Number($("node").value);
    const parents = numbers.map(() => -1);
    places = data.places.slice();
    for (const [at, node, parent] of data.parents) if (at <= step) parents[node] = parent;
    for (const [at, node, ...place] of data.moves) if (at <= step) places[node] = place;
    const dead = numbers.map(() => 0);
    for (const [at, node, state] of data.outages) if (at <= step) dead[node] = state;
    const lost = numbers.map((node) => data.lost?.[step][node] ?? 0);
    const pairs = [...data.links, ...parents.entries()].filter(([a, b]) => b >= 0 && !dead[a] && !dead[b]);
    const ends = (end, axis) => pairs.map((pair) => places[pair[end]][axis]);
    const [x, y] = [0, 1].map((axis) => places.map((place) => place[axis]));
    const shape = (node) => (dead[node] ? "x" : node === data.root ? "square" : lost[node] ? "triangle" : "circle");
    lines.data = { x0: ends(0, 0), y0: ends(0, 1), x1: ends(1, 0), y1: ends(1, 1) };
    dots.data = {
      x,
      y,
      size: numbers.map((node) => (dead[node] ? 12 : base * (1 + 1.5 * Math.sqrt((data.frames?.[step][node] ?? 0) / busiest)))),
      marker: numbers.map(shape),
      fill: lost.map((count) => (count ? ORANGE : BLUE)),
    };
    if (numbers.length <= 64) names.data = { x, y, text: data.ids.map((id) => id.slice(0, 12)) };
    ring.data = { x: [x[chosen]], y: [y[chosen]] };
    for (const cursor of cursors) cursor.location = middles[step];

    const span = `${show(edges[step] / seconds)} to ${show(edges[step + 1] / seconds)} ${unit}`;
    $("clock").textContent = span;
    $("time").setAttribute("aria-valuetext", span);
    const facts = series.filter(([, values]) => values[step] !== null).map(([, values, say]) => say(values[step]));
    if (data.frames) facts.push(`${sum(data.frames[step]).toLocaleString("en")} frames`);
    facts.push(`${sum(dead)} dead`);
    $("now").textContent = `Simulated in this step: ${facts.join(", ")}.`;
    describe(chosen, parents[chosen]);
  }

  function describe(node, parent) {
    const row = (...cells) => element("tr", ...cells.map((cell) => element("td", cell)));
    const causes = data.causes.map((name, n) => [name, data.joules[node][n]]).filter(([, joules]) => joules);
    const rows = causes.sort((a, b) => b[1] - a[1]).map(([name, joules]) => row(name, show(joules)));
    const table = element("table", element("caption", "Joules after the set-up"), element("tbody", ...rows));
    const facts = [node === data.root ? "It is the root." : parent < 0 ? "It has no parent in this step." : `Its parent in this step is ${data.ids[parent]}.`];
    if (data.moves.length) facts.push(`It is at (${places[node].map((metres) => show(metres)).join(", ")}) m.`);
    if (data.died_s[node] !== null) {
      const again = data.restarts[node] ? `, and started again ${data.restarts[node]} times` : "";
      facts.push(`It died at ${show(data.died_s[node])} s${again}.`);
    }
    if (data.sent?.[node]) {
      const lost = sum((data.lost ?? []).map((step) => step[node]));
      facts.push(`In the whole run it sent ${data.sent[node]} values, of which ${lost} were lost.`);
    }
    for (const [origin, at, fate, count] of data.losses) {
      if (origin === node) facts.push(`${count} lost at node ${data.ids[at]}: ${data.fates[fate]}.`);
    }
    $("details").replaceChildren(table, element("ul", ...facts.map((fact) => element("li", fact))));
  }

  function timeline({ nodes, states, windows }) {
    const view = range(0, edges[steps]);
    const chart = figure({
      height: 110 + 22 * nodes.length,
      x_range: view,
      y_range: range(nodes.length - 0.4, -0.6),
      x_axis_label: "time (s)",
      toolbar_location: "below",
      tools: "xpan,xbox_zoom",
    });
    chart.ygrid.visible = false;
    chart.below[0].ticker.desired_num_ticks = 4;
    chart.below[0].formatter.use_scientific = false;
    chart.left[0].ticker = new Bokeh.FixedTicker({ ticks: [...nodes.keys()] });
    chart.left[0].major_label_overrides = new Map(nodes.map((node, row) => [row, plain(data.ids[node].slice(0, 12))]));
    const bars = (boxes, style) => {
      const part = (n) => boxes.map((box) => box[n]);
      const columns = { left: part(0), right: part(1), y: part(2), alpha: part(3) };
      const sides = { left: field("left"), right: field("right"), y: field("y"), fill_alpha: field("alpha") };
      return chart.hbar({ ...sides, line_color: null, source: source(columns), ...style });
    };
    const cells = nodes.flatMap((node, row) => data.frames.map((sent, step) => [edges[step], edges[step + 1], row, sent[node]]));
    const top = most(cells.map((cell) => cell[3])) || 1;
    const overview = bars(cells.map(([a, b, row, sent]) => [a, b, row, Math.sqrt(sent / top)]), { height: 0.8, fill_color: "#777777" });
    // Each state has a height of its own, so that colour is not all that tells them apart.
    const items = states.map(([state, colour], code) => {
      const boxes = windows.flatMap(({ start_s, us: [starts, lengths], row, state: codes }) =>
        [...codes.keys()]
          .filter((n) => codes[n] === code)
          .map((n) => [start_s + starts[n] / 1e6, start_s + (starts[n] + lengths[n]) / 1e6, row[n], 1]),
      );
      return new Bokeh.LegendItem({ label: state, renderers: [bars(boxes, { height: 0.9 - 0.17 * code, fill_color: colour })] });
    });
    chart.add_layout(new Bokeh.Legend({ items, orientation: "horizontal", padding: 0, margin: 2, spacing: 2, glyph_width: 10, label_text_font_size: "11px", border_line_color: null }), "above");
    const spans = [[0, edges[steps]], ...windows.map(({ start_s, length_s }) => [start_s, start_s + length_s])];
    for (const [left, right] of spans.slice(1)) {
      chart.add_layout(new Bokeh.BoxAnnotation({ left, right, fill_alpha: 0, line_color: BLACK, line_alpha: 1 }));
    }
    const update = () => {
      overview.visible = view.end - view.start > 1.01 * most(windows.map((own) => own.length_s));
      $("span").textContent = `From ${show(view.start, 9)} s, for ${show(view.end - view.start)} s.`;
    };
    view.change.connect(update);
    const go = (start, end) => view.setv({ start, end });
    $("window").append(...["the whole run", ...windows.map(({ name }) => name)].map((name) => element("option", name)));
    $("window").onchange = () => go(...spans[$("window").selectedIndex]);
    for (const button of $("radios").querySelectorAll("button")) {
      button.onclick = () => {
        const { zoom = 1, shift = 0 } = button.dataset;
        const length = view.end - view.start;
        const middle = view.start + length * (0.5 + Number(shift));
        const half = Math.max(Math.min(length * zoom, 2 * edges[steps]), 1e-4) / 2;
        go(middle - half, middle + half);
      };
    }
    update();
    $("radios").hidden = false;
    return Bokeh.Plotting.show(chart, $("timeline"));
  }

  $("replay").hidden = false;
  $("time").max = steps - 1;
  $("time").value = 0;
  $("node").append(...data.ids.map((id, node) => new Option(id, node, false, node === data.root)));
  $("time").oninput = $("node").onchange = draw;
  map.on_event(Tap, ({ x, y }) => {
    const apart = places.map(([a, b]) => Math.hypot((a - x) / (map.x_range.end - map.x_range.start), (b - y) / (map.y_range.end - map.y_range.start)));
    $("node").value = apart.indexOf(apart.reduce((a, b) => Math.min(a, b)));
    draw();
  });
  let playing = null;
  $("play").onclick = () => {
    playing = playing ? clearInterval(playing) : setInterval(() => seek((Number($("time").value) + 1) % steps), 200);
    $("play").textContent = playing ? "Pause" : "Play";
  };
  draw();
  const shown = [Bokeh.Plotting.show(map, $("map")), ...charts.map((chart) => Bokeh.Plotting.show(chart, $("series")))];
  if (data.radios) shown.push(timeline(data.radios));
  Promise.all(shown).then(() => $("replay").setAttribute("data-ready", ""));
})();
