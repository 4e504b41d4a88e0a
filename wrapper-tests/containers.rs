//! A container image that is named is read whole, or the exit status is 2. system/images.rs has images that buildah made.

use crate::support::Sandbox;

/// Makes the layers `new.tar` and `old.tar`, whose `lib/k.o` is for 9.0 and for 8.0. `linked.tar` is the old one with a hard link.
fn with_layers() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.fixture("-c plain.cu G(90,sm_90) -o new.o");
    sandbox.fixture("-c plain.cu G(80,sm_80) -o old.o");
    sandbox.shell("mkdir -p new/lib old/lib && mv new.o new/lib/k.o && mv old.o old/lib/k.o").ok();
    let linked = "ln old/lib/k.o old/lib/link.o && tar -C old -cf linked.tar lib/k.o lib/link.o";
    sandbox.shell(&format!("tar -C new -cf new.tar . && tar -C old -cf old.tar . && {linked}")).ok();
    sandbox
}

/// Writes the directory `image` and `image.tar` as `docker save` does, with one image for each list of layers.
fn save(sandbox: &Sandbox, images: &[&[&str]]) {
    sandbox.shell("rm -rf image").ok();
    let mut manifests = Vec::new();
    for (index, layers) in images.iter().enumerate() {
        layers.iter().for_each(|layer| sandbox.copy(format!("{layer}.tar"), &format!("image/{layer}/layer.tar")));
        let names: Vec<_> = layers.iter().map(|layer| format!("{layer}/layer.tar")).collect();
        manifests.push(serde_json::json!({"RepoTags": [format!("app:{index}")], "Layers": names}));
    }
    sandbox.write("image/manifest.json", serde_json::to_string(&manifests).unwrap());
    sandbox.line("tar -C image -cf image.tar .").ok();
}

#[test]
fn each_image_of_an_archive_is_judged_on_its_own() {
    let sandbox = with_layers();
    save(&sandbox, &[&["old", "new"], &["old"]]);
    let ran = sandbox.tool("audit --gpu 9.0 image.tar").exits(1);
    ran.says(&["no    image.tar/[app:1]/lib/k.o", "runs  image.tar/[app:0]/lib/k.o"]);
}

#[test]
fn a_hard_link_outlives_its_original() {
    let sandbox = with_layers();
    save(&sandbox, &[&["linked", "new"]]);
    sandbox.tool("audit --gpu 9.0 image.tar").exits(1).says(&["no    image.tar/lib/link.o", "runs  image.tar/lib/k.o"]);
}

#[test]
fn every_form_of_an_image_is_read() {
    let sandbox = with_layers();
    save(&sandbox, &[&["old"]]);
    sandbox.line("tar -cf one_level_down.tar image").ok();
    let digest = "a".repeat(64);
    sandbox.copy("old.tar", &format!("skopeo/{digest}"));
    sandbox.write("skopeo/manifest.json", format!(r#"{{"layers": [{{"digest": "sha256:{digest}"}}]}}"#));
    for form in ["image", "one_level_down.tar", "skopeo"] {
        sandbox.tool(&format!("audit --gpu 9.0 {form}")).exits(1).says(&["lib/k.o does not run on 9.0"]);
    }
}

#[test]
fn what_cannot_be_read_whole_is_status_2() {
    let sandbox = with_layers();
    sandbox.shell(": > empty.tar && head -c 1024 old.tar > cut.tar && head -c 2000 old.tar > torn.tar").ok();
    for layer in ["empty", "cut", "torn"] {
        save(&sandbox, &[&["new", layer]]);
        sandbox.tool("audit --gpu 9.0 image.tar").exits(2);
    }
    sandbox.shell("cat new.tar | nvcc-shim audit --gpu 9.0 /dev/stdin").exits(2).says(&["is a pipe"]);
    sandbox.write("container", b"#!/usr/bin/env run-singularity\n\0SIF_MAGIC\0");
    sandbox.tool("audit --gpu 9.0 container").exits(2).says(&["apptainer exec", "container /nvcc-shim audit"]);
}

/// Writes an OCI blob under a made-up digest, and returns the entry that refers to it.
fn blob(sandbox: &Sandbox, number: usize, document: serde_json::Value) -> serde_json::Value {
    sandbox.write(format!("image/blobs/sha256/{number:064}"), document.to_string());
    serde_json::json!({"digest": format!("sha256:{number:064}")})
}

#[test]
fn a_platform_that_only_the_index_lists_is_judged_too() {
    let sandbox = with_layers();
    let mut images = Vec::new();
    for (number, layer) in [(1, "new.tar"), (2, "old.tar")] {
        sandbox.copy(layer, &format!("image/blobs/sha256/{number:064}"));
        let layers = serde_json::json!({"layers": [{"digest": format!("sha256:{number:064}")}]});
        images.push(blob(&sandbox, number + 10, layers));
    }
    sandbox.write("image/index.json", serde_json::json!({"manifests": images}).to_string());
    sandbox.write("image/manifest.json", format!(r#"[{{"Layers": ["blobs/sha256/{:064}"]}}]"#, 1));
    sandbox.tool("audit --gpu 9.0 image").exits(1).says(&["1 no, 1 runs"]);
}

#[test]
fn indexes_that_multiply_are_refused() {
    let sandbox = Sandbox::new();
    let mut document = serde_json::json!({"layers": [{"digest": "sha256:0"}]});
    for level in 0..4 {
        let entries: Vec<_> = (0..60).map(|index| blob(&sandbox, 100 * level + index, document.clone())).collect();
        document = serde_json::json!({"manifests": entries});
    }
    sandbox.write("image/index.json", document.to_string());
    sandbox.write("image/oci-layout", "");
    sandbox.tool("audit --gpu 9.0 image").exits(2).says(&["more than 16384 images and layers"]);
}
