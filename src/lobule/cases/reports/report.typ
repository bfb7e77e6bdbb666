// Every text arrives as a JSON string, which Typst shows as it is and never reads as markup.
#let report = json("report.json")
#let (muted, rule, tone) = (rgb("#645e6e"), rgb("#ddd8e2"), rgb(report.tone))
#let small(body) = text(size: 7.5pt, fill: muted, body)

#set document(title: report.title)
#set text(font: "DejaVu Sans", size: 9pt, fill: rgb("#26222b"))
#set par(leading: 0.6em, spacing: 0.8em)
#set list(spacing: 0.7em)
#set page(
  paper: "a4",
  margin: (x: 18mm, top: 16mm, bottom: 20mm),
  footer: context small[
    #report.notice #h(1fr) #report.reference · #counter(page).display("1/1", both: true)
  ],
)
#show heading: title => block(
  width: 100%, above: 1.5em, below: 0.8em, sticky: true, inset: (bottom: 4pt),
  stroke: (bottom: 0.5pt + rule), text(size: 10pt, title.body),
)
// A long run without spaces may break anywhere, so that it stays on the page.
#let right-to-left = regex("[\\p{Arabic}\\p{Hebrew}]")
#show regex("[^\\s\\u{200b}]{30,}"): run => context {
  let letters = run.text.clusters()
  // Boxes leave a checksum fit to copy, but would part Arabic letters, and follow a line's direction.
  let is-rtl = text.dir == rtl or run.text.contains(right-to-left)
  if is-rtl { letters.join(sym.zws) } else { letters.map(box).join() }
}

// Each line of a user's text runs in the direction of its first letter.
#let worded(words) = for line in words.split("\n") {
  let is-rtl = (line.find(regex("\\p{L}")) + "").contains(right-to-left)
  set text(dir: if is-rtl { rtl } else { ltr })
  block(spacing: 0.6em, par(line))
}
#let pairs(items, columns: (auto, 1fr)) = grid(
  columns: columns, column-gutter: 14pt, row-gutter: 0.7em,
  ..items.map(((label, value)) => (text(fill: muted, label), worded(value))).flatten(),
)
#let tabled(rows, gap: 18pt, widths: ()) = table(
  columns: widths + (auto,) * (rows.first().len() - 1 - widths.len()) + (1fr,),
  stroke: (x: none, top: none, bottom: 0.5pt + rule), inset: (left: 0pt, right: gap, y: 4pt),
  table.header(..rows.first().map(small)),
  ..rows.slice(1).flatten(),
)
// A chart has its table beside it, and an overlay its measurements below.
#let pictured(section) = {
  let (kind, bytes: content) = report.pictures.at(section.picture)
  let picture = image(bytes(content), width: 100%)
  if kind == "svg" {
    grid(columns: (1fr, 1fr), gutter: 10pt, align: horizon, picture, text(8pt, tabled(section.table, gap: 7pt)))
  } else if section.is_brief {
    set text(size: 8pt)
    let fitted = layout(room => {
      let is-tall = measure(picture, width: room.width).height > 80mm
      if is-tall { image(bytes(content), height: 80mm) } else { picture }
    })
    let beside = pairs(section.pairs, columns: (1fr, auto))
    block(breakable: false, grid(columns: (5fr, 4fr), gutter: 10pt, fitted, beside))
  } else {
    align(center, layout(room => {
      let is_tall = measure(picture, width: room.width).height > 150mm
      if is_tall { image(bytes(content), height: 150mm) } else { picture }
    }))
    pairs(section.pairs)
    if section.table != () { tabled(section.table) }
  }
}

#block(width: 100%, stroke: (bottom: 1.2pt), inset: (bottom: 6pt))[
  #text(size: 15pt, weight: "bold", report.title) #h(1fr) #text(fill: muted, report.reference)
]
#pairs(report.identity)
#block(width: 100%, above: 1.3em, inset: 10pt, fill: tone.lighten(94%), stroke: (left: 3pt + tone), {
  par(small(report.source))
  par(text(size: 16pt, weight: "bold", fill: tone, report.headline))
  worded(report.standing)
})
#for alert in report.alerts { block(width: 100%, inset: 6pt, fill: rgb("#ffe9ad"), alert) }
#if report.synopsis != () {
  set text(size: 10.5pt)
  block(above: 1em, below: 1.2em, table(
    columns: (auto, 1fr), stroke: (x: none, top: none, bottom: 0.5pt + rule),
    inset: (left: 0pt, right: 18pt, y: 5pt),
    ..report.synopsis.map(((label, value)) => (text(fill: muted, label), strong(value))).flatten(),
  ))
}
#if report.diagnosis != "" { block(below: 1.2em, worded(report.diagnosis)) }
#list(..report.summary)

#let shown(section) = {
  heading(section.title)
  if section.lead != "" { block(sticky: true, strong(section.lead)) }
  if section.picture != none {
    pictured(section)
  } else {
    if section.pairs != () { pairs(section.pairs) }
    if section.is_brief and section.table != () {
      text(8pt, tabled(section.table, gap: 8pt, widths: (auto, 29%)))
    } else if section.table != () { tabled(section.table) }
  }
  if section.points != () { list(..section.points) }
  let lines = section.small_print
  if section.is_brief and lines != () { lines = (lines.join(" "),) }
  for line in lines { par(leading: 0.45em, small(line)) }
}
#for section in report.opening { shown(section) }
#if report.synopsis != () and report.sections.len() > 1 { pagebreak(weak: true) }
#for section in report.sections { shown(section) }
