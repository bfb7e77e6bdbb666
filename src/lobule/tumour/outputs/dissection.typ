// Every text arrives as a JSON string, which Typst shows as it is and never reads as markup.
#let guide = json("guide.json")
#let (width, height) = guide.size_mm.map(side => side * 1mm)
#let small(body) = text(size: 7.5pt, fill: rgb("#645e6e"), body)

#set document(title: "Macrodissection guide")
#set text(font: "DejaVu Sans", size: 9pt, fill: rgb("#26222b"))
// A4, unless the scan is larger. Its content also fits on Letter.
#set page(
  width: calc.max(210mm, width + 40mm), height: calc.max(297mm, height + 120mm),
  margin: (x: 18mm, top: 16mm, bottom: 30mm), footer: small(guide.notice),
)

#let section(zoom) = box(width: width * zoom, height: height * zoom, {
  let at((x, y)) = (x * 1mm * zoom, y * 1mm * zoom)
  place(image(bytes(guide.picture), width: 100%, height: 100%, fit: "stretch"))
  for ring in guide.rings {
    place(polygon(stroke: (paint: black, thickness: 0.2mm * calc.sqrt(zoom), join: "round"), ..ring.map(at)))
  }
  if zoom > 1 {
    for (label, point) in guide.labels {
      let (x, y) = at(point)
      place(dx: x + 0.1mm, dy: y - 2mm, box(
        width: 4mm, height: 4mm, radius: 2mm, fill: white, align(center + horizon, text(7pt, strong(label))),
      ))
    }
  }
})
#let ruler = box(width: 50mm, height: 2mm, {
  place(line(length: 50mm, stroke: 0.4pt))
  for step in range(11) { place(dx: step * 5mm, line(angle: 90deg, length: 2mm - calc.rem(step, 2) * 1mm, stroke: 0.4pt)) }
})
#let life-size(title, body) = box(inset: (right: 8mm, bottom: 4mm), stack(spacing: 2mm, strong(title), body))

#text(size: 15pt, weight: "bold")[Macrodissection guide] \
#guide.file.clusters().join(sym.zws)

#for alert in guide.alerts { block(width: 100%, inset: 6pt, fill: rgb("#ffe9ad"), alert) }
#guide.finding

*Print at actual size (100%), not "fit to page".* Lay the glass on the picture that matches it, and
turn it until the tissue lines up. Check the outlines under the microscope.

#stack(dir: ltr, spacing: 3mm, ruler, small[This must measure 50 mm.])
#v(6mm)
#life-size([1:1], section(1))
#life-size([1:1, mirrored], scale(x: -100%, section(1)))

#let zoom = calc.min(170mm / width, 105mm / height)
#if zoom > 1.3 { block(breakable: false, stack(spacing: 2mm, strong[Enlarged], section(zoom))) }
#if guide.rows != () {
  table(
    columns: 4, align: right, stroke: (x: none, top: none, bottom: 0.5pt + rgb("#ddd8e2")),
    inset: (left: 0pt, right: 18pt, y: 4pt),
    table.header(..("Area", "Outlined, mm²", "Flagged, mm²", "Share of its tissue").map(small)),
    ..guide.rows.flatten(),
  )
}
#small(guide.method)
