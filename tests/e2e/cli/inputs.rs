//! Files that are damaged, and folders that cannot be read.

use std::fs;

use doorward_e2e::fixtures::{creation, pod};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::json;

/// In UTF-16, with half a surrogate pair in the place of each `?`.
fn damaged(text: &str) -> Vec<u8> {
    let units = text.encode_utf16().map(|unit| if unit == u16::from(b'?') { 0xD800 } else { unit });
    [0xFEFF].into_iter().chain(units).flat_map(u16::to_le_bytes).collect()
}

#[test]
fn damaged_utf16_is_an_error_wherever_it_is_read() {
    let (folder, pod) = (Folder::default(), pod(json!({"note": "a?"})));
    let file = folder.write("pod.json", damaged(&format!("\n{pod}")));
    let review = folder.write("review.json", damaged(&format!("\n{}", creation(&pod))));
    for arguments in [
        &["check", &file][..],
        &["mutate", &file],
        &["review", &review],
        &["test", &file],
        &["policies", "--policies", &file],
        &["policies", "--config", &file],
        &["review", "--state", &file],
    ] {
        let ran = doorward(arguments, "");
        assert!(ran.code == 2 && !ran.out.contains('\u{FFFD}'), "{arguments:?}: {ran:?}");
        assert_mentions(&ran.err, &[".json: line 2, column ", "damaged UTF-16"]);
    }
    let mut cut_short = damaged(&format!("{}\n", pod.to_string().replace('?', "b")));
    assert_mentions(&doorward(&["mutate"], &cut_short).ok(), &[r#""note":"ab""#]);
    cut_short.pop();
    let ran = doorward(&["mutate"], cut_short);
    assert_eq!((ran.code, &*ran.out), (2, ""));
}

/// Makes a folder whose path is too long to be opened. Permissions would not stop root.
fn bury(folder: &Folder, name: &str) {
    fs::create_dir(folder.path(name)).unwrap();
    for _ in 0..20 {
        fs::create_dir(folder.path("outer")).unwrap();
        fs::rename(folder.path(name), folder.path(&format!("outer/{}", "x".repeat(250)))).unwrap();
        fs::rename(folder.path("outer"), folder.path(name)).unwrap();
    }
}

#[test]
fn what_lies_beside_an_unreadable_folder_is_still_checked() {
    let (folder, pod) = (Folder::default(), pod(json!({})));
    let suite = json!({"tests": [{"name": "a", "input": pod, "expect": {"verdict": "allowed"}}]});
    bury(&folder, "m");
    for name in ["a", "z/z"] {
        folder.write(&format!("{name}.json"), pod.to_string());
        folder.write(&format!("{name}.test.yaml"), suite.to_string());
    }
    for (arguments, said) in [
        (&["check"][..], "2 objects read"),
        (&["test"], "2 passed, 0 failed, 1 error"),
        (&["mutate"], ""),
        (&["policies", "--policies"], ""),
    ] {
        let ran = doorward(&[arguments, &[&folder.path("")]].concat(), "");
        assert_eq!((ran.code, ran.out.is_empty()), (2, said.is_empty()), "{arguments:?}");
        assert_mentions(&ran.out, &[said]);
        assert_mentions(&ran.err, &["/m/xxx", "too long"]);
    }
}

#[test]
fn yaml_that_only_kubectl_refuses_is_an_error_only_beside_a_manifest() {
    let other = "exceptions: [{namespace: sho?}]\n";
    let manifest = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n";
    let folder = Folder::default();
    folder.write("shop.yaml", manifest);
    let file = folder.write("other.yaml", other);
    assert_mentions(&doorward(&["check", &folder.path("")], "").ok(), &["1 object", "skipped"]);
    assert_eq!(doorward(&["check", &file], "").code, 2);
    for (text, place) in [
        (format!("{other}---\n{manifest}"), "other.yaml:1:29"),
        (format!("{manifest}---\n{other}"), "other.yaml:5:29"),
        (format!("{manifest}{other}"), "other.yaml:4:29"),
        (format!("{other}a: [b\n"), "other.yaml:1:29"),
    ] {
        folder.write("other.yaml", &text);
        let ran = doorward(&["check", &folder.path("")], "");
        assert_eq!(ran.code, 2, "{text}");
        assert_mentions(&ran.err, &[place, "needs quotes"]);
    }
}
