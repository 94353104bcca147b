//! Prints rows as they are measured, and figures beside their targets.

#[derive(Debug, Clone, Copy)]
pub enum Unit {
    Seconds,
    Milliseconds,
    Ratio,
    Plain,
    Megabytes,
    Percent,
}

impl Unit {
    /// `value` is in seconds or bytes, or is a plain ratio.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds => format!("{value:.2} s"),
            Self::Milliseconds => format!("{:.2} ms", value * 1e3),
            Self::Ratio => format!("{value:.2}×"),
            Self::Plain => format!("{value:.2}"),
            Self::Megabytes => format!("{:.1} MB", value / 1e6),
            Self::Percent => format!("{:.1} %", value * 100.0),
        }
    }
}

/// It prints nothing until it has a row, so a section with no workload chosen stays silent.
pub struct Table<const N: usize> {
    title: &'static str,
    columns: [(&'static str, Unit); N],
    rows: Vec<(&'static str, [f64; N])>,
}

impl<const N: usize> Table<N> {
    pub fn new(title: &'static str, columns: [(&'static str, Unit); N]) -> Self {
        Self { title, columns, rows: Vec::new() }
    }

    pub fn add(&mut self, name: &'static str, values: [f64; N]) {
        self.rows.push((name, values));
    }

    /// With the geometric mean of each column of ratios.
    pub fn print(&self) {
        if self.rows.is_empty() {
            return;
        }
        println!("\n{}\n", self.title);
        self.print_row("", self.columns.map(|(heading, _)| heading.into()));
        for (name, values) in &self.rows {
            self.print_row(name, std::array::from_fn(|i| self.columns[i].1.show(values[i])));
        }
        if self.rows.len() > 1 && self.columns.iter().any(|(_, unit)| matches!(unit, Unit::Ratio)) {
            let mean = |(heading, unit)| match unit {
                Unit::Ratio => unit.show(self.column(heading).mean().1),
                _ => String::new(),
            };
            self.print_row("geo. mean", self.columns.map(mean));
        }
        println!();
    }

    fn print_row(&self, name: &str, cells: [String; N]) {
        let longest = self.rows.iter().map(|row| row.0.len()).fold(10, usize::max);
        let mut line = format!("  {name:longest$}");
        for (cell, (heading, _)) in cells.iter().zip(self.columns) {
            line += &format!("  {cell:>width$}", width = heading.chars().count().max(9));
        }
        println!("{}", line.trim_end());
    }

    pub fn column(&self, heading: &'static str) -> Column {
        let index = self.columns.iter().position(|column| column.0 == heading).expect("a heading");
        let values = self.rows.iter().map(|(name, values)| (*name, values[index])).collect();
        Column { heading, unit: self.columns[index].1, values }
    }
}

pub struct Column {
    heading: &'static str,
    unit: Unit,
    values: Vec<(&'static str, f64)>,
}

impl Column {
    pub fn only(mut self, names: &[&str]) -> Self {
        self.values.retain(|(name, _)| names.contains(name));
        self
    }

    /// What the mean is of, and its value.
    fn mean(&self) -> (String, f64) {
        let names: Vec<_> = self.values.iter().map(|(name, _)| *name).collect();
        let logarithms: f64 = self.values.iter().map(|(_, value)| value.ln()).sum();
        (format!("geometric mean of {}", names.join(", ")), (logarithms / names.len() as f64).exp())
    }

    pub fn target_mean_at_most(&self, limit: f64) {
        if !self.values.is_empty() {
            let (subject, mean) = self.mean();
            self.judge(&subject, mean, mean <= limit, "≤", limit);
        }
    }

    pub fn target_each_at_most(&self, limit: f64) {
        if let Some(&(name, worst)) = self.values.iter().max_by(|a, b| a.1.total_cmp(&b.1)) {
            self.judge(&format!("worst is {name}"), worst, worst <= limit, "≤", limit);
        }
    }

    pub fn target_each_at_least(&self, limit: f64) {
        if let Some(&(name, worst)) = self.values.iter().min_by(|a, b| a.1.total_cmp(&b.1)) {
            self.judge(&format!("worst is {name}"), worst, worst >= limit, "≥", limit);
        }
    }

    fn judge(&self, subject: &str, value: f64, met: bool, relation: &str, limit: f64) {
        let verdict = if met { "met" } else { "MISSED" };
        let (value, limit) = (self.unit.show(value), self.unit.show(limit));
        println!("  {verdict:7}{value:>10} {relation} {limit:10} {}: {subject}", self.heading);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric_and_over_the_chosen_rows() {
        let mut table = Table::new("", [("default", Unit::Ratio)]);
        for (name, ratio) in [("a", 2.0), ("b", 100.0), ("c", 8.0)] {
            table.add(name, [ratio]);
        }
        let (subject, mean) = table.column("default").only(&["a", "c"]).mean();
        assert_eq!(subject, "geometric mean of a, c");
        assert!((mean - 4.0).abs() < 1e-9);
    }
}
