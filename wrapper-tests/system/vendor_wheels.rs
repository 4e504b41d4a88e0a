//! The reader against cuobjdump, on NVIDIA's own libraries from toolkits 11, 12 and 13.

use std::collections::BTreeMap;

use crate::support::{Sandbox, tool};

#[test]
fn the_targets_agree_with_cuobjdump() {
    let sandbox = Sandbox::new();
    for (wheel, library, cuobjdump) in [
        ("nvidia_curand_cu11", "curand/lib/libcurand.so.10", "12.9"),
        ("nvidia_nccl_cu12", "nccl/lib/libnccl.so.2", "12.9"),
        ("nvidia_nvjpeg_cu12", "nvjpeg/lib/libnvjpeg.so.12", "12.9"),
        ("nvidia_nvjpeg-13", "cu13/lib/libnvjpeg.so.13", "13"),
    ] {
        let listing = sandbox
            .command(tool(&format!("cuda-{cuobjdump}/bin/cuobjdump")))
            .args(["-all", "-lelf", "-lptx"])
            .arg(tool(&format!("vendor/unpacked/nvidia/{library}")))
            .ok();
        let mut theirs = BTreeMap::new();
        for (target, kind) in listing.stdout.lines().filter_map(|line| line.rsplit_once(".sm_")?.1.split_once('.')) {
            *theirs.entry(format!("{}_{target}", if kind == "ptx" { "compute" } else { "sm" })).or_insert(0u64) += 1;
        }

        let wheel = std::fs::read_dir(tool("vendor"))
            .unwrap()
            .flatten()
            .find(|file| file.file_name().to_string_lossy().starts_with(wheel))
            .unwrap();
        let json = sandbox.tool("inspect --json").arg(wheel.path()).quietly().json();
        let file = &json["files"][0];
        assert!(file["file"].as_str().unwrap().contains(library));
        let mut ours = BTreeMap::new();
        for image in file["units"].as_array().unwrap().iter().flat_map(|unit| unit["images"].as_array().unwrap()) {
            // cuobjdump's listing drops the `f`.
            *ours.entry(image.as_str().unwrap().trim_end_matches('f').to_owned()).or_insert(0) += 1;
        }
        // It also lists the images of stubs and host-only sources, of which each has at most one for a target.
        let ignored = file["ignored_units"].as_u64().unwrap();
        assert!(ours.keys().eq(theirs.keys()), "{library}: {ours:?} against {theirs:?}");
        assert!(
            ours.iter().all(|(target, &count)| (count..=count + ignored).contains(&theirs[target])),
            "{library}: {ours:?} against {theirs:?}"
        );
    }
}

#[test]
fn published_wheels_run_where_their_publishers_say() {
    let sandbox = Sandbox::new();
    for (name, gpus, status) in [
        ("nvidia_nccl_cu12*", "7.0,8.0,8.6,9.0,10.0,12.0", 0),
        ("nvidia_nvjpeg-13*", "7.5,8.0,9.0,12.0", 0),
        ("nvidia_nvjpeg-13*", "7.0", 1),
        ("nvidia_curand_cu12*win_amd64.whl", "7.5,8.0,9.0,12.0", 0),
        ("faiss_gpu_cu12*", "8.0,8.6", 0),
        ("faiss_gpu_cu12*", "9.0", 1),
    ] {
        let ran =
            sandbox.shell(&format!("nvcc-shim audit --gpu {gpus} \"$0\"/{name}")).arg(tool("vendor")).exits(status);
        assert!(ran.says(&[".whl"]).stdout.lines().count() < 24, "{ran}");
    }
    let verdict = sandbox.verify("").arg(tool("vendor/unpacked/nvidia/nccl")).exits(1);
    assert!(verdict.says(&["nvcc-shim audit"]).stdout.lines().count() < 30, "{verdict}");
}
