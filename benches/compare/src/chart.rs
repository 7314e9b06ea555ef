//! A table as a bar chart: a group for each column, with whiskers at the quartiles.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;

use crate::table::{RTRB, Table};

/// Okabe and Ito's palette, which colour-blind readers can tell apart, and three greys.
const COLOURS: [RGBColor; 10] = [
    RGBColor(0, 114, 178),
    RGBColor(86, 180, 233),
    RGBColor(230, 159, 0),
    RGBColor(240, 228, 66),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(60, 60, 60),
    RGBColor(120, 120, 120),
    RGBColor(200, 200, 200),
];

pub fn draw(table: &Table, title: &str, axis: &str, path: &Path) -> Result<(), Box<dyn Error>> {
    // rtrb is no peer, and would flatten the rest.
    let rows = Vec::from_iter(table.rows.iter().filter(|(name, _)| *name != RTRB));
    let cells = rows.iter().flat_map(|(_, cells)| cells.iter().flatten());
    let top = cells.map(|cell| cell.high).fold(0.0, f64::max) * 1.05;
    let groups = table.columns.len();

    let canvas = SVGBackend::new(path, (880, 360)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let (plot, legend) = canvas.split_horizontally(690);
    let mut chart = ChartBuilder::on(&plot)
        .caption(title, ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(56)
        .build_cartesian_2d(-0.5..groups as f64 - 0.5, 0.0..top)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .x_labels(groups + 1)
        .x_label_formatter(&|x| table.columns[x.round() as usize].clone())
        .y_label_formatter(&|y| format!("{y}"))
        .x_desc(axis)
        .y_desc(table.unit)
        .label_style(("sans-serif", 16))
        .draw()?;

    let width = 0.8 / rows.len() as f64;
    for (row, ((name, cells), colour)) in rows.into_iter().zip(COLOURS).enumerate() {
        for (group, cell) in cells.iter().enumerate() {
            let Some(cell) = cell else { continue };
            let left = group as f64 - 0.4 + row as f64 * width;
            let bar = [(left, 0.0), (left + width, cell.median)];
            let whisker = [cell.low, cell.high].map(|y| (left + width / 2.0, y));
            chart.draw_series([Rectangle::new(bar, colour.filled())])?;
            chart.draw_series([PathElement::new(whisker, BLACK)])?;
        }
        let y = 50 + 24 * row as i32;
        legend.draw(&Rectangle::new([(0, y), (14, y + 14)], colour.filled()))?;
        legend.draw(&Text::new(*name, (22, y + 1), ("sans-serif", 17)))?;
    }
    Ok(canvas.present()?)
}
