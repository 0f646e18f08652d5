//! The ratios to the baseline, as bars in SVG.

use super::{COLUMNS, RATIOS, Row};

const COLOURS: [&str; RATIOS] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"];
const WIDTH: f64 = 720.0;
const LEFT: f64 = 90.0;
const LONGEST_BAR: f64 = 570.0;
const LINE: f64 = 17.0;

pub(super) fn draw(rows: &[Row]) -> String {
    let largest = rows.iter().flat_map(|row| &row.figures[..RATIOS]).flatten().fold(1.0, |a: f64, b| a.max(*b));
    let (unit, mut y) = (LONGEST_BAR / largest, 22.0);
    let mut body = format!(
        r#"<text x="10" y="{y}" font-weight="bold">Times the speed of a bare llama.cpp loop, which is the black mark</text>"#
    );
    for Row { labels: [device, model, engine, threads], figures } in rows {
        y += LINE * 1.6;
        let label =
            format!("{model}, {engine}, {threads} threads, {device}").replace('&', "&amp;").replace('<', "&lt;");
        body += &format!("\n<text x=\"10\" y=\"{y:.0}\">{}</text>", label.replace(char::is_control, " "));
        for (index, ratio) in figures[..RATIOS].iter().enumerate().filter_map(|(index, ratio)| Some((index, (*ratio)?)))
        {
            y += LINE;
            let (name, colour, top, length) =
                (COLUMNS[index].0.trim_end_matches(" ×"), COLOURS[index], y - 11.0, ratio.max(0.0) * unit);
            let (mark, end) = (LEFT + unit, LEFT + length.max(unit) + 6.0);
            body += &format!(
                "\n<text x=\"24\" y=\"{y:.0}\">{name}</text>\
                <rect x=\"{LEFT}\" y=\"{top:.0}\" width=\"{length:.0}\" height=\"13\" fill=\"{colour}\"/>\
                <rect x=\"{mark:.0}\" y=\"{top:.0}\" width=\"1.5\" height=\"13\"/>\
                <text x=\"{end:.0}\" y=\"{y:.0}\">{ratio:.2}</text>"
            );
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{:.0}\" font-family=\"sans-serif\" font-size=\"12\">\n\
        <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}\n</svg>\n",
        y + LINE
    )
}
