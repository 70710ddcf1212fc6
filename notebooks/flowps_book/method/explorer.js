// The Bokeh callback of explorer.py: look up the selected window, and update the plots and summary.

export default ({ data, patient, m, k, points, query, curve, cell, summary }) => {
  const mIndex = (m.value - m.start) / m.step;
  const kIndex = (k.value - k.start) / k.step;
  const { outcome, plain, flowps, windows } = data.patients[patient.value];
  const { genes = [], neighbours: sortedRows = [], scores = [] } = windows[mIndex] ?? {};
  const neighbours = sortedRows.slice(0, k.value);

  const mapPoints = (getValue) =>
    data.genes.flatMap((_, gene) => data.samples.map((_, row) => getValue(genes.includes(gene), row)));
  points.data = {
    ...points.data,
    alpha: mapPoints((isKept) => (isKept ? 0.9 : 0.15)),
    colour: mapPoints((isKept, row) =>
      isKept && neighbours.includes(row) ? data.colours[data.outcomes[row]] : "#bbb",
    ),
  };
  query.data = {
    gene: data.genes,
    value: data.queries[patient.value],
    colour: data.genes.map((_, gene) => (genes.includes(gene) ? "black" : "white")),
  };
  curve.data = { k: data.kValues.slice(0, scores.length), score: scores };
  cell.data = genes.length ? { k: [k.value], score: [scores[kIndex]] } : { k: [], score: [] };

  const goodCount = neighbours.filter((row) => data.outcomes[row]).length;
  const status = data.accountable[mIndex][kIndex] ? "accountable" : "not accountable";
  const windowLines = genes.length
    ? [
        `Window score: ${scores[kIndex].toFixed(3)}. This cell is ${status}.`,
        `Kept genes (${genes.length} of ${data.genes.length}): ${genes.map((gene) => data.genes[gene]).join(", ")}`,
        `Neighbours, nearest first (${goodCount} good, ${neighbours.length - goodCount} poor): ` +
          neighbours.map((row) => data.samples[row]).join(", "),
      ]
    : ["No gene is kept at this m, so the window has no score."];
  const patientLine = `FloWPS score: ${flowps.toFixed(3)}. Plain score: ${plain.toFixed(3)}. Observed: ${outcome}.`;
  summary.text = [patientLine, ...windowLines].join("\n");
};
