//! Trees of files laid out as the kernel's drivers lay them out.

use super::*;

const SECOND: i64 = 1_000_000_000;

/// Each line is a path below `/sys`, a colon and the file's text.
fn files(listing: &str) -> Snapshot {
    let entries = listing.lines().filter_map(|line| line.trim().split_once(": "));
    Snapshot(entries.map(|(path, text)| (format!("/sys/{path}"), text.to_owned())).collect())
}

/// Samples the tree once a second, with the changes of each step.
fn sampled(tree: &str, steps: &[&str]) -> Readings {
    let mut all = files(tree);
    let mut readings = Readings::discover(&all, Units { page_bytes: 4096, ticks_per_second: 100 });
    for (step, second) in steps.iter().zip(0..) {
        all.0.extend(files(step).0);
        all.0.retain(|path, _| readings.paths.contains(path));
        readings.sample(second * SECOND, &all, &[]);
    }
    readings
}

fn values(readings: &Readings) -> Vec<(&str, f64)> {
    readings.counters.iter().map(|row| (&*row.name, row.value)).collect()
}

fn joules(readings: &Readings, seconds: i64) -> Option<f64> {
    readings.energy(&readings.powers(), seconds * SECOND)?.within(&(0..seconds * SECOND))
}

#[test]
fn a_snapdragon_phone() {
    let tree = "class/thermal/thermal_zone2/type: cpu-1-0-usr
        class/thermal/thermal_zone2/temp: 41300
        class/thermal/thermal_zone10/type: pm8350b-ibat-lvl0
        class/thermal/thermal_zone10/temp: 1450
        class/thermal/thermal_zone11/type: mmw0
        class/thermal/thermal_zone11/temp: -273000
        class/power_supply/battery/temp: 313
        class/power_supply/battery/status: Discharging
        class/power_supply/battery/current_now: -500000
        class/power_supply/battery/voltage_now: 4000000
        class/kgsl/kgsl-3d0/gpuclk: 680000000
        class/kgsl/kgsl-3d0/gpubusy:  250000 1000000
        devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq: 2016000
        devices/system/cpu/cpu0/cpufreq/scaling_cur_freq: 307200
        devices/system/cpu/cpu4/cpufreq/cpuinfo_max_freq: 2803200
        devices/system/cpu/cpu4/cpufreq/scaling_cur_freq: 499200
        devices/system/cpu/cpu5/cpufreq/cpuinfo_max_freq: 2803200
        devices/system/cpu/cpu10/cpufreq/cpuinfo_max_freq: 3187200
        devices/system/cpu/cpu10/cpufreq/scaling_cur_freq: 595200";
    let expected = [
        ("temp_c.battery", 31.3),
        ("temp_c.cpu-1-0-usr", 41.3),
        ("temp_c", 31.3),
        ("cpu_freq_khz.0.Little", 307_200.0),
        ("cpu_freq_khz.4.Big", 499_200.0),
        ("cpu_freq_khz.10.Gold", 595_200.0),
        ("gpu_freq_hz", 680e6),
        ("gpu_load_percent", 25.0),
        ("power_w.battery", 2.0),
    ];
    assert_eq!(values(&sampled(tree, &[""])), expected);
    let in_milliamperes = "class/power_supply/battery/current_now: 1000";
    assert_eq!(joules(&sampled(tree, &["", in_milliamperes]), 1), Some(3.0));
    let charging = sampled(tree, &["class/power_supply/battery/status: Charging"; 2]);
    assert_eq!((joules(&charging, 1), charging.warnings().len()), (None, 1));
}

#[test]
fn rapl_wraps_and_its_cores_are_part_of_the_package() {
    let tree = "class/powercap/intel-rapl:0/name: package-0
        class/powercap/intel-rapl:0/energy_uj: 262140000000
        class/powercap/intel-rapl:0/max_energy_range_uj: 262143000000
        class/powercap/intel-rapl:0:0/name: core
        class/powercap/intel-rapl:0:0/energy_uj: 0
        class/powercap/intel-rapl:0:1/name: dram
        class/powercap/intel-rapl:0:1/energy_uj: 0
        class/powercap/intel-rapl-mmio:0/name: package-0
        class/powercap/intel-rapl-mmio:0/energy_uj: 5
        class/power_supply/BAT0/type: Battery
        class/power_supply/BAT0/status: Discharging
        class/power_supply/BAT0/power_now: 30000000";
    let step = "class/powercap/intel-rapl:0/energy_uj: 7000000
        class/powercap/intel-rapl:0:0/energy_uj: 8000000
        class/powercap/intel-rapl:0:1/energy_uj: 1000000";
    assert_eq!(joules(&sampled(tree, &["", step]), 1), Some(11.0));
    let locked = sampled(&tree.replace("energy_uj", "unreadable"), &["", ""]);
    assert_eq!((joules(&locked, 1), locked.warnings().len()), (Some(30.0), 1));
}

#[test]
fn a_jetson_board_is_measured_at_its_input_rail() {
    let tree = "class/hwmon/hwmon1/name: ina3221
        class/hwmon/hwmon1/in1_label: VDD_IN
        class/hwmon/hwmon1/in1_input: 5000
        class/hwmon/hwmon1/curr1_input: 1200
        class/hwmon/hwmon1/in2_label: VDD_SOC
        class/hwmon/hwmon1/in2_input: 5000
        class/hwmon/hwmon1/curr2_input: 400
        class/hwmon/hwmon0/name: cpu_thermal
        class/hwmon/hwmon0/temp1_input: 48500
        class/thermal/thermal_zone0/type: cpu-thermal
        class/thermal/thermal_zone0/temp: 48500
        class/devfreq/17000000.gpu/cur_freq: 306000000
        devices/platform/gpu.0/load: 995";
    let expected = [
        ("temp_c.cpu-thermal", 48.5),
        ("temp_c", 48.5),
        ("gpu_freq_hz", 306e6),
        ("gpu_load_percent", 99.5),
        ("power_w.ina3221 VDD_IN", 6.0),
        ("power_w.ina3221 VDD_SOC", 2.0),
    ];
    assert_eq!(values(&sampled(tree, &[""])), expected);
    assert_eq!(joules(&sampled(tree, &["", "", ""]), 2), Some(12.0));
}

#[test]
fn rails_that_leave_out_the_processor_are_no_total() {
    let rail = |chip: &str, label: &str| {
        format!(
            "class/hwmon/hwmon{0}/name: {chip}
            class/hwmon/hwmon{0}/power1_label: {label}
            class/hwmon/hwmon{0}/power1_input: 7000000\n",
            label.len()
        )
    };
    for (tree, expected) in [
        (rail("amdgpu", "PPT"), None),
        (rail("ina226", "VDD_GPU_IN"), None),
        (rail("ina226", "DDR") + &rail("ina226", "VDD_SOC"), None),
        (rail("ina3221", "VDD_GPU_SOC") + &rail("ina3221", "VDD_CPU_CV"), Some(14.0)),
    ] {
        let readings = sampled(&tree, &["", ""]);
        assert_eq!(joules(&readings, 1), expected, "{tree}");
        assert_eq!(values(&readings)[0].1, 7.0);
    }
}

#[test]
fn loads_are_changes_in_proc_and_the_first_is_absent() {
    let mut usage = Usage::new(Units { page_bytes: 16384, ticks_per_second: 100 });
    let mut read = |second: i64, ticks: &str, own: u32| {
        let mut all = files("devices/system/cpu/online: 0-2,5");
        all.0.insert("/proc/stat".into(), format!("cpu  {ticks}\ncpu0 1 1 1 1"));
        all.0.insert(
            "/proc/meminfo".into(),
            "MemTotal: 4096 kB\nMemFree: 1 kB\nMemAvailable: 1024 kB".into(),
        );
        let stat = format!("7 (a) b) R 1 7 7 0 -1 0 9 0 0 0 {own} 10 0 0 20 0 1 0 5 999 128 0");
        let read = usage.read(second * SECOND, &all, &[ProcessStat::parse(&stat).unwrap()]);
        read.into_iter().map(|(name, value, _)| (name, value)).collect::<Vec<_>>()
    };
    assert_eq!(
        read(0, "10 0 10 50 5 0 0 0 3 0", 0),
        [("mem_used_mb", 3.0), ("process_mem_mb", 2.0)]
    );
    let later = read(1, "90 0 30 250 105 0 0 0 50 0", 200);
    assert_eq!((later[0], later[2]), (("cpu_load_percent", 25.0), ("process_cpu_percent", 50.0)));
}
