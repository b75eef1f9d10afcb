// Draws the object that report.c wrote. Its strings only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const whole = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

const record = data.classifies || data.masks ? "text" : "question";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const remark = (text) => html("p", { class: "remark" }, text);
const fact = (name, ...value) => [html("dt", {}, name), html("dd", { dir: "auto" }, ...value)];

function showFacts() {
  const { train, skipped } = data.curves;
  const add = (name, value) => byId("facts").append(...fact(name, value));
  if (data.model) add("Model", data.model);
  if (train.length)
    add("Training", counted(train.at(-1).step, "step") +
        (skipped ? `, ${whole(skipped)} skipped for overflow` : ""));
  if ("kept_step" in data)
    add("Kept", `The model of step ${whole(data.kept_step)}` +
        `${data.kept_step ? "" : ", before any training"}, whose dev score was the best`);
  if (!data.questions) add("Dev set", "None, so there are no scores");
  else add("Dev set", [data.dataset, counted(data.questions, record),
                       !data.metrics && (data.classifies ? "no labels" : "no gold answers")].filter(Boolean).join(", "));
  if (data.seen_in_training)
    add("Overlap", `The training data gives away ${whole(data.seen_in_training)} or more of these ` +
        `${record}s, so the scores are too good`);
}

// Scores

const tile = (name, value, detail) => byId("tiles").append(
  html("div", { class: "card" }, html("h3", {}, name),
       html("div", { class: "value" }, value.toFixed(2)), remark(detail)));

function showScores() {
  const { metrics, intervals } = data;
  const interval = (name) =>
    intervals ? `95% interval ${intervals[name].map((end) => end.toFixed(1)).join(" to ")}` : "";
  tile("Exact match", metrics.exact_match ?? metrics.exact, interval("exact"));
  tile("F1", metrics.f1, interval("f1"));
  if ("character_f1" in metrics)
    tile("Character F1", metrics.character_f1, "for scripts without spaces");
  if (metrics.HasAns_total)
    tile("F1, with an answer", metrics.HasAns_f1,
         `exact match ${metrics.HasAns_exact.toFixed(2)}, of ${whole(metrics.HasAns_total)}`);
  if (metrics.NoAns_total)
    tile("F1, with no answer", metrics.NoAns_f1, `of ${whole(metrics.NoAns_total)}`);
  if ("best_f1" in metrics)
    tile("F1, best threshold", metrics.best_f1,
         `at ${metrics.best_f1_thresh.toFixed(3)}, tuned on this set`);
  if ("recall" in metrics)
    tile("Recall of the search", metrics.recall, "a passage that was read has the answer's text");
  if ("calibration_error" in metrics)
    tile("Calibration error", metrics.calibration_error, "points between confidence and exact match");
  byId("method").textContent =
    `${counted(data.scored, "question")} about ${counted(data.documents, "document")}. ` +
    (intervals ? "The intervals come from the spread between documents, and leave out that " +
                 "between seeds."
               : "That is too few documents for an interval.");
  byId("scores").hidden = false;
}

function showLoss() {
  tile("Held-out loss", data.metrics.eval_loss, "the mean cross-entropy of a masked token");
  tile("Perplexity", data.metrics.perplexity, "its exponential");
  byId("scores").hidden = false;
}

// Groups

function tableCard(title, headings, rows, note) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("figure", { class: "card" }, html("h3", {}, title),
    html("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells))), remark(note));
}

function scoreBar({ f1, interval }) {
  const bar = html("div", { class: "bar" },
                   html("div", { class: "score", style: `width: ${f1}%` }));
  if (interval) {
    const [low, high] = interval;
    bar.title = `95% interval ${low.toFixed(1)} to ${high.toFixed(1)}`;
    bar.append(html("div", { class: "interval", style: `left: ${low}%; width: ${high - low}%` }));
  }
  return bar;
}

function addGroups(title, heading, groups) {
  if (groups.length < 2) return;
  const rows = groups.map((group) =>
    [group.name, whole(group.count), group.exact.toFixed(1), group.f1.toFixed(1), scoreBar(group)]);
  byId("group-tables").append(tableCard(title, [heading, "Questions", "Exact", "F1", ""], rows,
    "The bar is F1, and the line its 95% interval, where there are enough documents."));
  byId("groups").hidden = false;
}

// Labels

const MOST_IN_A_MATRIX = 30, MOST_MISTAKES = 30;

function matrixCard(labels, cells) {
  const rows = labels.map(({ name }) => [name, ...labels.map(() => "")]);
  for (const [gold, predicted, count] of cells) rows[gold][predicted + 1] = whole(count);
  return tableCard("Confusion table", ["", ...labels.map(({ name }) => name)], rows,
                   "A row is a gold label, and a column the predicted one.");
}

function showLabels() {
  const { metrics, labels, confusion } = data;
  const scored = labels.reduce((sum, label) => sum + label.gold, 0);
  const percent = (part, all) => (all ? (100 * part / all).toFixed(1) : "");
  const present = labels.filter((label) => label.gold + label.predicted)
    .map((label) => ({ ...label, f1: 200 * label.right / (label.gold + label.predicted) }))
    .sort((a, b) => a.f1 - b.f1);
  tile("Accuracy", metrics.accuracy, `of ${counted(scored, "text")}`);
  tile("Macro F1", metrics.macro_f1, `the mean over ${counted(present.length, "label")}`);
  const mistakes = confusion.filter(([gold, predicted]) => gold !== predicted)
    .sort((a, b) => b[2] - a[2]).slice(0, MOST_MISTAKES)
    .map(([gold, predicted, count]) => [labels[gold].name, labels[predicted].name, whole(count)]);
  byId("confusion-tables").append(
    labels.length <= MOST_IN_A_MATRIX
      ? matrixCard(labels, confusion)
      : tableCard("Confusion table", ["Gold", "Predicted", "Texts"], mistakes,
                  `The ${MOST_MISTAKES} commonest mistakes at most. answers.csv has them all.`),
    tableCard("By label", ["Label", "Texts", "Precision", "Recall", "F1", ""],
      present.map((label) => [label.name, whole(label.gold), percent(label.right, label.predicted),
        percent(label.right, label.gold), label.f1.toFixed(1), scoreBar(label)]), "Worst first."));
  byId("scores").hidden = byId("confusion").hidden = false;
}

// Curves

const PLOT = { width: 360, height: 210, left: 46, right: 336, top: 10, bottom: 186 };

// Round values, about `count` intervals apart, that enclose [low, high].
function ticks(low, high, count, leastGap = 0) {
  const rough = Math.max((high - low) / count || 1, leastGap);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => power * factor >= rough * 0.999);
  const first = Math.floor(low / gap);
  const length = Math.max(Math.ceil(high / gap - 1e-9) - first, 1) + 1;
  return Array.from({ length }, (_, i) => (first + i) * gap);
}

const scale = (low, high, from, to) => (value) => from + (value - low) / (high - low) * (to - from);

function numberText(value) {
  const small = value !== 0 && Math.abs(value) < 0.01;
  const rounded = Number(value.toPrecision(4));
  return small ? rounded.toExponential() : String(rounded);
}

function drawAxes(x, y, places, values) {
  const { left, right, bottom } = PLOT;
  return [
    ...values.flatMap((value) => [
      svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, numberText(value))]),
    ...places.map((place) =>
      svg("text", { x: x(place), y: bottom + 17, "text-anchor": "middle" }, whole(place)))];
}

function drawSeries(points, key, xOf, y) {
  const known = points.filter((point) => key in point);
  // The axis fits the means, so the range around them may be cut off at the top.
  const path = (list, name) =>
    list.map((point) => `${xOf(point)},${Math.max(y(point[name]), PLOT.top)}`).join(" ");
  const shapes = [svg("polyline", { points: path(known, key) })];
  if (key === "loss")
    shapes.push(svg("polygon",
                    { points: `${path(known, "high")} ${path([...known].reverse(), "low")}` }));
  if (known.length <= 30)
    shapes.push(...known.map((point) =>
      svg("circle", { cx: xOf(point), cy: y(point[key]), r: 2.5 })));
  return shapes;
}

// `series` maps keys of the points to their names. `across` is the horizontal axis: its `key`, its
// `end`, and `describe` for a point's place. The reading follows the pointer.
function chartCard({ title, points, series, across, fromZero, note }) {
  const keys = Object.keys(series);
  const values = points.flatMap((point) => keys.map((key) => point[key])).filter(Number.isFinite);
  if (!values.length) return null;
  const levels = ticks(fromZero ? 0 : Math.min(...values), Math.max(...values), 5);
  const x = scale(0, across.end, PLOT.left, PLOT.right);
  const y = scale(levels[0], levels.at(-1), PLOT.bottom, PLOT.top);
  const xOf = (point) => x(point[across.key]);
  const places = ticks(0, across.end, 5, 1).filter((place) => place <= across.end);
  const cursor = svg("line", { class: "cursor", y1: PLOT.top, y2: PLOT.bottom });
  const plot = svg("svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": title },
    ...drawAxes(x, y, places, levels), cursor,
    ...keys.map((key, i) =>
      svg("g", { class: `series-${i}` }, ...drawSeries(points, key, xOf, y))));
  const reading = html("p", { class: "reading" });
  function read(point) {
    fill(cursor, { x1: xOf(point), x2: xOf(point) }, []);
    reading.replaceChildren(html("span", {}, across.describe(point)), ...keys.map((key, i) =>
      html("span", { class: `series-${i}` },
           `${series[key]} ${key in point ? numberText(point[key]) : "not finite"}`)));
  }
  plot.onpointermove = (event) => {
    const box = plot.getBoundingClientRect();
    const at = (event.clientX - box.left) / box.width * PLOT.width;
    const distance = (point) => Math.abs(xOf(point) - at);
    read(points.reduce((best, point) => (distance(point) < distance(best) ? point : best)));
  };
  plot.onpointerleave = () => read(points.at(-1));
  read(points.at(-1));
  return html("figure", { class: "card" }, html("h3", {}, title), reading, plot,
              ...(note ? [remark(note)] : []));
}

function showCurves() {
  const { train, dev, steps_per_point: each } = data.curves;
  const across = { key: "step", end: Math.max(train.at(-1)?.step ?? 1, dev.at(-1)?.step ?? 1),
                   describe: (point) => `step ${whole(point.step)}` };
  const cards = [
    { title: "Loss", points: train, series: { loss: "loss" }, fromZero: true,
      note: each > 1 && `Mean and range of every ${whole(each)} steps` },
    { title: "Learning rate", points: train, series: { rate: "rate" }, fromZero: true },
    { title: "Dev scores", points: dev, series: { f1: "F1", exact_match: "exact match" } },
    { title: "Dev scores", points: dev, series: { macro_f1: "macro F1", accuracy: "accuracy" } },
    { title: "Held-out loss", points: dev, series: { eval_loss: "loss" } },
  ].map((chart) => chartCard({ ...chart, across })).filter(Boolean);
  byId("charts").append(...cards);
  byId("training").hidden = !cards.length;
}

// Abstaining

function showCoverage() {
  const points = data.coverage.map((point) =>
    ({ ...point, coverage: 100 * point.count / data.scored })).reverse();
  if (points.length < 2) return;
  const percent = (point) => `${point.coverage.toFixed(1)}%`;
  const describe = (point) => `threshold ${point.threshold}, coverage ${percent(point)}`;
  // For each tenth, the highest threshold that still covers it.
  const chosen = new Set([100, 90, 80, 70, 60, 50, 40, 30, 20, 10].map((wanted) =>
    points.find((point) => point.coverage >= wanted) ?? points.at(-1)));
  const rows = [...chosen].map((point) => [String(point.threshold), percent(point),
    whole(point.count), point.exact.toFixed(1), point.f1.toFixed(1)]);
  byId("coverage").append(
    chartCard({ title: "Precision against coverage", points, fromZero: true,
                series: { f1: "F1", exact: "exact match" }, note: "Across: coverage, in percent",
                across: { key: "coverage", end: 100, describe } }),
    tableCard("Thresholds", [data.calibrated ? "--min_confidence" : "Probability from", "Coverage",
                             "Answers", "Exact", "F1"], rows,
              "Exact match and F1 are those of the answers that are given."));
  byId("abstaining").hidden = false;
}

// Answers

const PAGE_SIZE = 50;
const MARK_CLASSES = ["", "gold", "predicted", "gold predicted"];

const marked = (kind, text) => html("mark", { class: kind }, text);
const absent = (text) => html("span", { class: "absent" }, text);

function excerptPiece(piece) {
  if (!piece) return absent(" … ");
  const [text, marks] = piece;
  return marks ? marked(MARK_CLASSES[marks], text) : text;
}

function answerCard(entry) {
  const predicted = entry.answer ? marked("predicted", entry.answer) : absent("no answer");
  const golds = [...new Set(entry.golds)].map((gold) => marked("gold", gold));
  const details = ["confidence" in entry ? `confidence ${(100 * entry.confidence).toFixed(1)}%`
                     : `${(100 * entry.probability).toFixed(1)}% ` +
                       (data.classifies ? "probability" : "among its n-best"),
                   ...(data.metrics && !data.classifies
                     ? [entry.mistake, `F1 ${(100 * entry.f1).toFixed(0)}`] : []),
                   `id ${entry.id}`];
  return html("li", { class: "card" },
    html("h3", { dir: "auto" }, entry.question),
    remark(details.join(" · ")),
    html("dl", {},
         ...fact("Predicted", predicted),
         ...(entry.document ? fact("Document", entry.document) : []),
         ...(data.metrics ? fact("Gold", ...(golds.length ? golds : [absent("no answer")])) : [])),
    html("p", { class: "excerpt", dir: "auto" }, ...entry.excerpt.map(excerptPiece)));
}

const folded = (text) => text.normalize("NFKC").toLowerCase();

function searchText({ id, question, answer, golds, excerpt, document: name = "" }) {
  const context = excerpt.map((piece) => piece?.[0] ?? " ").join("");
  return folded([id, question, answer, name, ...golds, context].join("\n"));
}

function showAnswers() {
  const { answers } = data;
  const [filter, kind, list, more] = ["filter", "kind", "list", "more"].map(byId);
  const texts = answers.map(searchText);
  const kinds = answers.map((entry) => entry.mistake ?? entry.golds[0]);
  const cut = answers.length < data.answer_count
    ? ` The page leaves out the ${whole(data.answer_count - answers.length)} least sure.` : "";
  let matches = [];
  function showMore() {
    const shown = list.childElementCount;
    list.append(...matches.slice(shown, shown + PAGE_SIZE).map(answerCard));
    more.hidden = list.childElementCount === matches.length;
  }
  function applyFilter() {
    const words = folded(filter.value).split(/\s+/);
    matches = answers.filter((_, i) => (!kind.value || kinds[i] === kind.value) &&
                                       words.every((word) => texts[i].includes(word)));
    byId("count").textContent = answers.length
      ? `${whole(matches.length)} of ${whole(answers.length)}, surest first.${cut}`
      : "Every answer is right.";
    list.replaceChildren();
    showMore();
  }
  kind.append(new Option("Every kind", ""), ...[...new Set(kinds)].sort().map((name) =>
    new Option(`${name} (${whole(kinds.filter((other) => other === name).length)})`, name)));
  kind.hidden = !data.metrics;
  filter.oninput = kind.onchange = applyFilter;
  more.onclick = showMore;
  applyFilter();
  byId("controls").hidden = !answers.length;
  byId("answers-title").textContent = data.metrics ? "Wrong answers" : "Answers";
  byId("answers").hidden = false;
}

showFacts();
if (data.labels) showLabels();
else if (data.masks) showLoss();
else if (data.metrics) {
  showScores();
  addGroups("By answer length", "Gold answer", data.by_answer_length);
  addGroups("By kind of question", "Question word", data.by_question_word);
  showCoverage();
}
showCurves();
if (data.answers) showAnswers();
