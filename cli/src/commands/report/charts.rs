//! Charts as inline SVG. Widths are percentages, so that a chart fits any page while its text keeps its size.

use maud::{Markup, html};

use super::numbers;

const PLOT_HEIGHT: f64 = 190.0;
const LABELS_HEIGHT: f64 = 24.0;
const MOST_LABELS: usize = 10;
const BAR_HEIGHT: u32 = 12;

/// A part of a bar.
pub struct Part {
    /// The name of a colour in the style sheet.
    pub colour: &'static str,
    pub size: f64,
}

/// An upright bar of dollars.
pub struct Stack {
    pub label: String,
    pub tooltip: String,
    pub parts: Vec<Part>,
}

fn fill(colour: &str) -> String {
    format!("fill:var(--{colour})")
}

fn percent(share: f64) -> String {
    format!("{:.3}%", share * 100.0)
}

/// Each part that has a size, with the sum of those before it.
fn with_starts(parts: &[Part]) -> Vec<(f64, &Part)> {
    let mut placed = Vec::new();
    let mut start = 0.0;
    for part in parts.iter().filter(|part| part.size > 0.0) {
        placed.push((start, part));
        start += part.size;
    }
    placed
}

pub fn swatch(colour: &str) -> Markup {
    html! { svg.swatch height="10" aria-hidden="true" { rect width="10" height="10" rx="2" style=(fill(colour)) {} } }
}

/// One level bar, on a scale whose end is `whole`.
pub fn bar(parts: &[Part], whole: f64, description: &str) -> Markup {
    html! {
        svg height=(BAR_HEIGHT) role="img" {
            title { (description) }
            @for (start, part) in with_starts(parts) {
                rect x=(percent(start / whole)) width=(percent(part.size / whole)) height=(BAR_HEIGHT)
                    style=(fill(part.colour)) {}
            }
        }
    }
}

/// The round step that cuts an axis up to `highest` into at most five.
fn axis_step(highest: f64) -> f64 {
    let power = 10f64.powf((highest / 5.0).log10().floor());
    [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| step * 5.0 >= highest).unwrap_or(power * 10.0)
}

/// Stacks side by side, against an axis of dollars.
pub fn stacks(stacks: &[Stack], description: &str) -> Markup {
    let totals = stacks.iter().map(|stack| stack.parts.iter().map(|part| part.size).sum());
    let highest = totals.fold(0.01, f64::max);
    let step = axis_step(highest);
    let steps = (highest / step).ceil() as u32;
    let height_of = |dollars: f64| dollars / (step * f64::from(steps)) * PLOT_HEIGHT;
    let slot = 1.0 / stacks.len() as f64;
    // Thin bars overlap a little, or rounding would leave a gap that looks like a day with no spend.
    let width = if stacks.len() > 120 { slot * 1.05 } else { (slot * 0.76).min(0.08) };
    let middle_of = |index: usize| (index as f64 + 0.5) * slot;
    let labelled = stacks.iter().enumerate().step_by(stacks.len().div_ceil(MOST_LABELS).max(1));
    html! {
        div.plot {
            svg height=(PLOT_HEIGHT + LABELS_HEIGHT) role="img" aria-label=(description) {
                @for dollars in (0..=steps).map(|count| f64::from(count) * step) {
                    @let y = format!("{:.1}", PLOT_HEIGHT - height_of(dollars));
                    line x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y) dy="4" text-anchor="end" { (numbers::axis_dollars(dollars, step)) }
                }
                @for (index, stack) in stacks.iter().enumerate() {
                    g shape-rendering="crispEdges" {
                        title { (stack.tooltip) }
                        @for (start, part) in with_starts(&stack.parts) {
                            rect x=(percent(middle_of(index) - width / 2.0)) width=(percent(width))
                                y=(format!("{:.2}", PLOT_HEIGHT - height_of(start + part.size)))
                                height=(format!("{:.2}", height_of(part.size))) style=(fill(part.colour)) {}
                        }
                    }
                }
                @for (turn, (index, stack)) in labelled.enumerate() {
                    text.minor[turn % 2 == 1] x=(percent(middle_of(index))) y=(PLOT_HEIGHT + 18.0)
                        text-anchor="middle" { (stack.label) }
                }
            }
        }
    }
}
