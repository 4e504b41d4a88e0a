//! sccache-dist behind the shim, with its scheduler and one build server on loopback. That server needs root and bubblewrap.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::Duration;

use crate::support::{EXACT, POLICY, Run, Sandbox, Toolkit, tool};

const SCCACHE: &str = "new-sccache/bin/sccache";

struct Daemon(Child);

impl Daemon {
    /// Starts the `scheduler` or the `server`. Its configuration and its log have that name.
    fn start(sandbox: &Sandbox, role: &str, configuration: &str) -> Self {
        sandbox.write(format!("{role}.toml"), configuration);
        let mut command = Command::new(tool("new-sccache/bin/sccache-dist"));
        command.args([role, "--config", &sandbox.at(&format!("{role}.toml"))]);
        command.env_clear().env("SCCACHE_NO_DAEMON", "1").env("SCCACHE_LOG", "sccache_dist=trace");
        Self(command.stderr(File::create(sandbox.path(format!("{role}.log"))).unwrap()).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

fn token(table: &str) -> String {
    format!("[{table}]\ntype = 'token'\ntoken = 'test'\n")
}

fn as_client(sandbox: &Sandbox, script: &str) -> Run {
    let path = format!("PATH={}:$PATH", tool(SCCACHE).with_file_name("").display());
    let run = sandbox.shell(&format!("{path}; {script}")).env("SCCACHE_CONF", sandbox.path("client.toml"));
    run.env("SCCACHE_SERVER_UDS", sandbox.path("sccache.socket")).env("SCCACHE_IDLE_TIMEOUT", "120")
}

/// Returns the scheduler and the server, once the first knows of the second.
fn cluster(sandbox: &Sandbox) -> [Daemon; 2] {
    let address = free_address();
    let url = format!("scheduler_url = 'http://{address}'");
    let scheduler = format!("public_addr = '{address}'\n{}{}", token("client_auth"), token("server_auth"));
    let server = format!(
        "{url}\npublic_addr = '{}'\ncache_dir = '{}'\n{}[builder]\ntype = 'overlay'\nbuild_dir = '{}'\nbwrap_path = '{}'",
        free_address(),
        sandbox.at("toolchains"),
        token("scheduler_auth"),
        sandbox.at("builds"),
        which::which("bwrap").expect("the build server needs bubblewrap").display()
    );
    sandbox.write("client.toml", format!("[dist]\n{url}\n{}", token("dist.auth")));
    let scheduler = Daemon::start(sandbox, "scheduler", &scheduler);
    std::thread::sleep(Duration::from_secs(1));
    let daemons = [scheduler, Daemon::start(sandbox, "server", &server)];
    let wait = "for try in $(seq 90); do sccache --dist-status | grep -q 'servers\":1' && exit; sleep 1; done; false";
    as_client(sandbox, wait).ok();
    daemons
}

#[test]
#[ignore = "needs root and bubblewrap; make test-dist runs it"]
fn device_code_is_compiled_on_the_server_and_is_checked_and_repaired() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    let [_scheduler, server] = cluster(&sandbox);
    let run = |command: &str| {
        as_client(
            &sandbox,
            &format!("nvcc-shim run --strict {POLICY} --launcher=sccache --journal=journal -- {command}"),
        )
    };
    let runs_on_server = |program: &str| {
        let log = sandbox.read("server.log");
        log.lines().filter(|line| line.contains("Compile command") && line.contains(program)).count()
    };
    run("nvcc -c plain.cu -arch=sm_80").ok();
    assert_eq!(sandbox.images("plain.o"), EXACT);
    assert_eq!([runs_on_server("/cicc"), runs_on_server("/ptxas")], [2, 2], "{}", sandbox.read("server.log"));

    run("nvcc -c guarded.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80").ok().says(&["Repaired, 1 file"]);
    assert_eq!(sandbox.sources_of("guarded.o", "9.0"), "compute_80");
    sandbox.project("cmake-native");
    run("sh -c 'cmake -S cmake-native -B build && cmake --build build'").ok();
    assert!(runs_on_server("/ptxas") > 4);
    sandbox.verify("--strict --journal journal plain.o guarded.o build/libplain.a").ok();

    // sccache alone falls back to this machine.
    drop(server);
    as_client(&sandbox, "sccache nvcc -c hello.cu -arch=sm_86").ok();
    run("nvcc -c hello.cu").ok();
    assert_eq!(sandbox.images("hello.o"), EXACT);
    as_client(&sandbox, "sccache --stop-server").ok();
}
