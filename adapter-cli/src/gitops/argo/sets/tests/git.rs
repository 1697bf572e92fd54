use super::{Repository, flat, go};

fn git(settings: &str) -> String {
    format!("git: {{repoURL: own, {settings}}}")
}

#[test]
fn directories_match_name_by_name() {
    let files = ["apps/a/x", "apps/b/deep/x", "apps/.hidden/x", "apps/file", ".git/refs/x"];
    let repository = Repository::with(&files.map(|path| (path, "")));
    std::fs::create_dir(repository.folder.path().join("apps/empty")).unwrap();
    let cases: &[(&str, &[&str])] = &[
        ("{path: apps/*}", &["apps/a", "apps/b"]),
        ("{path: apps/**}", &["apps/a", "apps/b"]),
        ("{path: '*/*/*'}", &["apps/b/deep"]),
        ("{path: 'apps/[^a]'}", &["apps/b"]),
        ("{path: 'apps/[a-c]'}, {path: apps/a}", &["apps/a", "apps/b"]),
        ("{path: apps/a, exclude: true}, {path: 'apps/?'}", &["apps/b"]),
        ("{path: 'apps/{a,b}'}, {path: ./apps/*}, {path: apps/*/}, {path: 'apps/['}", &[]),
        ("{path: apps/.hidden}, {path: .git/*}", &[]),
    ];
    for (items, expected) in cases {
        let spec = flat(&git(&format!("directories: [{items}]")), "{{path}}");
        assert_eq!(repository.names(&spec), *expected, "{items}");
    }
}

#[test]
fn files_match_as_git_lists_them() {
    let files = ["c/app.json", "c/a/app.json", "c/a/b/app.json", ".d/app.json", ".git/app.json"];
    let repository = Repository::with(&files.map(|path| (path, "{}")));
    let cases: &[(&str, &[&str])] = &[
        ("{path: c/*/app.json}", &["c/a", "c/a/b"]),
        ("{path: c/**/app.json}", &["c/a", "c/a/b"]),
        ("{path: '*.json'}", &[".d", "c/a", "c/a/b", "c"]),
        ("{path: ./c/a/}", &["c/a", "c/a/b"]),
        ("{path: c/a/../app.json}", &["c"]),
        ("{path: c}, {path: c/a/*, exclude: true}", &["c"]),
        ("{path: c/ap}, {path: .git/app.json}", &[]),
    ];
    for (items, expected) in cases {
        let spec = flat(&git(&format!("files: [{items}]")), "{{path}}");
        assert_eq!(repository.names(&spec), *expected, "{items}");
    }
}

#[test]
fn a_file_gives_its_content_and_its_path_in_both_modes() {
    let content = "- {app: {ports: [80]}}\n- {app: {ports: [1000000]}}";
    let repository = Repository::with(&[("envs/My_Env/App.yaml", content)]);
    let settings = "files: [{path: envs/*.yaml}], pathParamPrefix: p";
    let expected = ["80 envs my-env app.yaml", "1e+06 envs my-env app.yaml"];

    let generator = git(&format!("{settings}, values: {{top: '{{{{p.path[0]}}}}'}}"));
    let name = "{{app.ports.0}} {{values.top}} {{p.path.basenameNormalized}} \
                {{p.path.filenameNormalized}}";
    assert_eq!(repository.names(&flat(&generator, name)), expected);

    let name = "{{index .app.ports 0}} {{index .p.path.segments 0}} \
                {{.p.path.basenameNormalized}} {{.p.path.filenameNormalized}}";
    let spec = go(&git(settings), name);
    assert_eq!(repository.names(&spec), expected);
    assert!(repository.expand(&spec).unwrap().files[0].ends_with("envs/My_Env/App.yaml"));
    assert_eq!(repository.helm_calls.get(), 0);
}

#[test]
fn a_malformed_file_is_named() {
    let repository = Repository::with(&[("a.yaml", "a: [1"), ("b.yaml", "text")]);
    for file in ["a.yaml", "b.yaml"] {
        let message = repository.refusal(&flat(&git(&format!("files: [{{path: {file}}}]")), "x"));
        assert!(message.contains(file), "{message}");
    }
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_repository_is_read() {
    use std::os::unix::fs::symlink;

    let outside = super::folder_with(&[("sub/app.json", "{}")]);
    let repository = Repository::with(&[("real/app.json", r#"{"name": "inside"}"#)]);
    let top = repository.folder.path();
    symlink(outside.path(), top.join("away")).unwrap();
    symlink(outside.path().join("sub/app.json"), top.join("leak.json")).unwrap();
    symlink("real/app.json", top.join("alias.yaml")).unwrap();
    for settings in [
        "files: [{path: ../*.json}]",
        "files: [{path: /app.json}]",
        "files: [{path: '*.json'}]",
        "files: [{path: away/sub/app.json}]",
        "directories: [{path: ../*}]",
        "directories: [{path: away/*}]",
    ] {
        let message = repository.refusal(&flat(&git(settings), "{{path}}"));
        assert!(message.contains("outside the repository"), "{settings}: {message}");
    }
    assert_eq!(repository.names(&flat(&git("directories: [{path: '*'}]"), "{{path}}")), ["real"]);
    assert_eq!(
        repository.names(&flat(&git("files: [{path: alias.yaml}]"), "{{name}}")),
        ["inside"]
    );
}

#[test]
fn another_repository_is_not_judged() {
    let spec = flat("git: {repoURL: other, directories: [{path: '*'}]}", "x");
    assert!(Repository::with(&[]).cause(&spec).contains("another repository"));
}
