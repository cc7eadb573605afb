use crate::{Run, occ};

#[test]
fn without_a_gpu_lists_the_profiles() {
    let listing = occ("devices --json").json();
    assert_eq!(listing["gpus"], serde_json::json!([]));
    assert!(listing["no_gpu"].is_string());
    assert_eq!(listing["profiles"][1]["name"], "T4");
    assert_eq!(listing["profiles"][1]["limits"]["max_threads_per_sm"], 1024);
    assert!(occ("devices").text().starts_with("No GPU: "));
}

#[cfg(target_os = "linux")]
#[test]
fn lists_each_gpu_with_its_clusters() {
    let listing = occ("devices --json").gpus("t4,h200").json();
    let [t4, h200] = [0, 1].map(|ordinal| &listing["gpus"][ordinal]);
    assert_eq!(t4["arch"], "sm_75");
    assert_eq!(t4["clusters"], serde_json::json!({}));
    assert_eq!(h200["sm_count"], 132);
    assert_eq!(h200["clusters"]["3"], 39);
    let text = occ("devices").gpus("h200").text();
    assert!(
        text.contains("clusters at once    132  66  39  30"),
        "{text}"
    );
}
