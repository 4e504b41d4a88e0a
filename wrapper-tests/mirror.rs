//! An installed directory looks like its toolkit, and like nothing else in the same prefix.

use crate::support::{POLICY, Sandbox};

#[test]
fn what_the_build_found_under_its_cuda_home_it_finds_in_the_mirror() {
    let sandbox = Sandbox::new();
    let recorder = sandbox.recorder();
    for file in ["conda-meta/history", "include/cudnn.h", "lib/libnccl.so.2", "lib/cuda/nvvm/libdevice/libdevice.10.bc"]
    {
        sandbox.write(format!("recorder/{file}"), "");
    }
    let finds =
        |file: &str| sandbox.tool(&format!("run {POLICY} --nvcc {recorder} -- sh -c 'test -e $CUDA_HOME/{file}'"));
    for file in ["include/cudnn.h", "lib/libnccl.so", "nvvm/libdevice/libdevice.10.bc"] {
        finds(file).ok();
    }
    sandbox.write("recorder/include/cusparse.h", "added after the first run");
    finds("include/cusparse.h").ok();
    sandbox.write("recorder/include/magma.h", "");
    finds("include/magma.h").exits(1);
    finds("include/magma.h").env("CUDA_HOME", sandbox.path("recorder")).ok();
}

#[test]
fn the_mirror_takes_only_the_toolkit_from_a_shared_prefix() {
    let toolkit = ["bin/ptxas", "bin/cuobjdump", "nvvm/libdevice/libdevice.10.bc"];
    let foreign = [
        "bin/gcc",
        "bin/python3",
        "bin/curl",
        "include/stdio.h",
        "include/curses.h",
        "lib/libstdc++.so.6",
        "lib/x86_64-linux-gnu/libcurl.so",
    ];
    let targets = format!("targets/{}-linux", std::env::consts::ARCH);
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    for (layout, headers, libraries, others) in [
        ("classic", "include", "lib64", &["extras/CUPTI/include/cupti.h"][..]),
        (
            "conda",
            &format!("{targets}/include"),
            &format!("{targets}/lib"),
            &[&foreign[..], &["conda-meta/history"]].concat(),
        ),
        ("usr", "include", &multiarch, &foreign),
    ] {
        let sandbox = Sandbox::new();
        let recorder = sandbox.recorder();
        let own = [
            format!("{headers}/cuda_runtime.h"),
            format!("{headers}/thrust/sort.h"),
            format!("{libraries}/libcudart.so.12"),
        ];
        toolkit
            .iter()
            .chain(others)
            .copied()
            .chain(own.iter().map(String::as_str))
            .for_each(|file| sandbox.write(format!("recorder/{file}"), file));
        sandbox.install(&format!("--nvcc {recorder}"));
        let has = |file: &str| sandbox.path("shim").join(file).exists();
        for file in [
            &toolkit[..],
            &["include/cuda_runtime.h", "include/thrust/sort.h", "lib64/libcudart.so", "lib/libcudart.so.12"],
        ]
        .concat()
        {
            assert!(has(file), "{layout} lacks {file}");
        }
        others.iter().for_each(|file| assert_eq!(has(file), layout == "classic", "{layout}: {file}"));
    }
}
