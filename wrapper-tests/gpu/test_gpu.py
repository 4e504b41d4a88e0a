"""What only a GPU can show. Run it with the nvcc on PATH that suits the driver and PyTorch.

Usage: test_gpu.py NVCC_SHIM DRIVER_CASES_DIRECTORY [OnTheGpu.TEST]...
"""

import importlib.util
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from driver_cases import CASES, LOCKSTEP_CASES, packed_cases

PROGRAM, PROGRAMS = (str(Path(path).resolve()) for path in sys.argv[1:3])
SAMPLES = Path(__file__).resolve().parents[2] / "cuda-samples"


def first_gpu():
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version,name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True) if shutil.which("nvidia-smi") else None
    return answer.stdout.splitlines()[0].split(", ") if answer and answer.returncode == 0 else (None, None, None)


GPU, DRIVER, NAME = first_gpu()
SEPARATELY = 'nvcc -dc "$@" && nvcc -arch=sm_80 guarded.o'
PARTLY_GUARDED = """#include "launch.cuh"
__global__ void part(int *result) {
    *result = 40;
#if __CUDA_ARCH__ < 900
    *result += 2;
#endif
}
int main() { return launch(part); }
"""
PICKS_BY_GPU = """#include "launch.cuh"
__global__ void older(int *result) {
#if __CUDA_ARCH__ < 800
    *result = 16;
#endif
}
__global__ void newer(int *result) {
    int sum = 0;
#if __CUDA_ARCH__ >= 800
    sum = 32;
#endif
    *result = sum;
}
int main() {
    int major = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    return launch(major >= 8 ? newer : older);
}
"""
SHARED_TILE = {
    "tile.h": "#if __CUDA_ARCH__ >= 900\n#define TILE 256\n#else\n#define TILE 64\n#endif\nvoid fill(int *buffer);\n",
    "writer.cu": """#include "tile.h"
__global__ void put(int *buffer) { buffer[TILE] = 7; }
void fill(int *buffer) { put<<<1, 1>>>(buffer); }
""",
    "reader.cu": """#include <cstdio>
#include "tile.h"
__global__ void get(int *buffer) {
#if __CUDA_ARCH__ < 900
    buffer[0] = buffer[TILE];
#endif
}
int main() {
    int *buffer;
    cudaMallocManaged(&buffer, 4096);
    cudaMemset(buffer, 0, 4096);
    fill(buffer);
    get<<<1, 1>>>(buffer);
    cudaDeviceSynchronize();
    printf("%d", buffer[0]);
}
""",
}
SWIZZLED = {
    "swizzle.h": """__device__ inline int at(int index) {
#if __CUDA_ARCH__ >= 800
    return index ^ 1;
#else
    return index;
#endif
}
void fill(int *buffer);
""",
    "writer.cu": """#include "swizzle.h"
__global__ void put(int *buffer) {
    buffer[at(2)] = 42;
    buffer[at(3)] = 47;
#if __CUDA_ARCH__ == 750
    buffer[8] = 1;
#endif
}
void fill(int *buffer) { put<<<1, 1>>>(buffer); }
""",
    "reader.cu": """#include <cstdio>
#include "swizzle.h"
__global__ void get(int *buffer) { buffer[0] = buffer[at(2)]; }
int main() {
    int *buffer, value = 0;
    cudaMalloc(&buffer, 4096);
    fill(buffer);
    get<<<1, 1>>>(buffer);
    cudaMemcpy(&value, buffer, sizeof value, cudaMemcpyDeviceToHost);
    printf("%d", value);
}
""",
}
STAGES_IN_A_MACRO = """#include <cstdio>
constexpr int STAGE = 8192;
__global__ void staged(int *result) {
#if __CUDA_ARCH__ >= 800
    constexpr int stages = 6;
#else
    constexpr int stages = 1;
#endif
    extern __shared__ int buffer[];
    buffer[stages * STAGE - 1 - threadIdx.x] = 42;
    __syncthreads();
    *result = buffer[stages * STAGE - 1];
}
int main() {
    int *result, value = 0, bytes = (BUILT_FOR >= 800 ? 6 : 1) * STAGE * sizeof(int);
    cudaMalloc(&result, sizeof value);
    cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    staged<<<1, 32, bytes>>>(result);
    cudaError_t status = cudaMemcpy(&value, result, sizeof value, cudaMemcpyDeviceToHost);
    printf(status == cudaSuccess ? "%d" : "error", value);
}
"""
HOPPER = "defined(__CUDA_ARCH_FEAT_SM90_ALL)"
needs_pytorch = unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
needs_hopper = unittest.skipUnless(GPU == "9.0", "needs a GPU of compute capability 9.0")


@unittest.skipUnless(GPU, "needs a GPU")
class OnTheGpu(unittest.TestCase):
    def setUp(self):
        self.directory = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, self.directory)
        if not shutil.which("nvcc"):
            self.fail("nvcc is not on PATH")

    def call(self, *command, check=True, **variables):
        environment = {**os.environ, "XDG_DATA_HOME": self.directory, **variables}
        result = subprocess.run(command, cwd=self.directory, env=environment, capture_output=True, text=True)
        if check:
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return (result.stdout + result.stderr).strip()

    def under(self, capabilities, *command, **options):
        return self.call(PROGRAM, "run", "--cuda-compute-capabilities", capabilities, "--", *command, **options)

    def audit(self, *arguments):
        (row,) = json.loads(self.call(PROGRAM, "audit", "--json", *arguments, check=False))["rows"]
        return row["gpus"][GPU]["outcome"]

    @needs_hopper
    def test_sass_from_an_older_virtual_architecture(self):
        build = ["nvcc", "-gencode=arch=compute_80,code=sm_90", SAMPLES / "kernels/report_arch.cu"]
        self.under("8.0,9.0", *build)
        self.assertEqual(self.call("./a.out"), "900")
        self.call(*build, NVCC_APPEND_FLAGS="-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90")
        self.assertEqual(self.call("./a.out"), "800")

    @needs_hopper
    def test_the_guarded_kernel_runs_and_is_a_trap_when_forced_plain(self):
        build = ["nvcc", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90a,code=sm_90a"]
        self.under("8.0,9.0+PTX", *build, SAMPLES / "kernels/hopper_guarded.cu")
        self.assertEqual(self.call("./a.out"), "1")
        self.under("8.0,9.0+PTX", *build, SAMPLES / "kernels/hopper_guarded.cu", NVCC_SHIM_ON_CONFLICT="force")
        self.assertIn("error", self.call("./a.out", check=False))

    def test_separable_compilation_and_lto(self):
        sources = [SAMPLES / "kernels/separable_main.cu", SAMPLES / "kernels/separable_callee.cu"]
        self.under(f"8.0,{GPU}", "nvcc", "-dc", "-dlto", "-arch=sm_75", *sources)
        for link in ("-dlto", "-rdc=true"):
            self.under(f"8.0,{GPU}", "nvcc", link, "-arch=sm_75", "separable_main.o", "separable_callee.o")
            self.assertEqual(self.call("./a.out"), "42")

    @needs_hopper
    def test_a_kernel_that_the_new_target_would_empty_writes_its_value(self):
        build = ["-arch=sm_80", "-DGUARD=__CUDA_ARCH__<900", SAMPLES / "kernels/guarded.cu"]
        self.call(PROGRAM, "install", "--cuda-compute-capabilities=8.0,9.0", "shim")
        for name, make, result in [
            ("unrepaired", lambda: self.under("8.0,9.0", "nvcc", *build, NVCC_SHIM_REPAIR="off"), "0"),
            ("under run", lambda: self.under("8.0,9.0", "nvcc", *build), "42"),
            ("separable", lambda: self.under("8.0,9.0", "sh", "-c", SEPARATELY, "sh", *build), "42"),
            ("installed, with no journal", lambda: self.call("shim/bin/nvcc", *build), "42"),
        ]:
            with self.subTest(name):
                make()
                self.assertEqual(self.call("./a.out"), result)

    @needs_hopper
    def test_a_part_of_a_body_is_kept(self):
        Path(self.directory, "part.cu").write_text(PARTLY_GUARDED)
        for mode, result in [("force", "40"), ("replace", "42"), ("inherit", "42")]:
            self.under(
                "8.0,9.0", "nvcc", "-arch=sm_80", "-I", SAMPLES / "kernels", "part.cu", NVCC_SHIM_ON_CONFLICT=mode
            )
            self.assertEqual(self.call("./a.out"), result)

    @needs_hopper
    def test_a_host_that_picks_its_kernel_by_gpu_gets_plain_nvccs_result(self):
        Path(self.directory, "picks.cu").write_text(PICKS_BY_GPU)
        build = ["nvcc", "-arch=native", "-I", SAMPLES / "kernels", "picks.cu"]
        self.call(*build)
        self.assertEqual(self.call("./a.out"), "32")
        for mode in ("replace", "inherit"):
            self.under("9.0", *build, NVCC_SHIM_ON_CONFLICT=mode)
            self.assertEqual(self.call("./a.out"), "32")

    def stops_and_inherit_gives(self, files, target, result):
        for name, text in files.items():
            Path(self.directory, name).write_text(text)
        compiles = "".join(f"nvcc -arch={target} -c {name}.cu && " for name in ("writer", "reader"))
        build = ["sh", "-c", f"{compiles}nvcc -arch={target} writer.o reader.o"]
        self.call(*build)
        self.assertEqual(self.call("./a.out"), result)
        os.remove(Path(self.directory, "a.out"))
        self.assertIn("--on-conflict=inherit", self.under("9.0", *build, check=False))
        self.assertFalse(Path(self.directory, "a.out").exists())
        self.under("9.0", *build, NVCC_SHIM_ON_CONFLICT="inherit")
        self.assertEqual(self.call("./a.out"), result)

    @needs_hopper
    def test_files_that_share_a_value_stop_and_inherit_gives_plain_nvccs_result(self):
        self.stops_and_inherit_gives(SHARED_TILE, "sm_80", "7")

    @needs_hopper
    def test_files_that_share_a_function_stop_and_inherit_gives_plain_nvccs_result(self):
        self.stops_and_inherit_gives(SWIZZLED, "sm_75", "42")

    @needs_hopper
    def test_host_code_that_follows_a_macro_agrees_with_its_kernel(self):
        Path(self.directory, "staged.cu").write_text(STAGES_IN_A_MACRO)
        for mode, result in [("force", "error"), ("replace", "42")]:
            self.under("9.0", "nvcc", "-arch=sm_75", "-DBUILT_FOR=750", "staged.cu", NVCC_SHIM_ON_CONFLICT=mode)
            self.assertEqual(self.call("./a.out"), result)

    @needs_hopper
    def test_lockstep_code_sums_a_whole_warp_and_does_not_when_forced(self):
        for name, (_, mode) in LOCKSTEP_CASES.items():
            with self.subTest(name):
                result = self.call(f"{PROGRAMS}/{name}", check=False)
                print(f"\n{name}: {result}", end="")
                self.assertEqual(result == "32", mode != "force")

    def test_the_real_gpu_shows_only_where_it_is_the_policys(self):
        query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
        self.assertEqual(self.under(f"7.5,{GPU}", *query).splitlines()[0], GPU)
        self.assertEqual(self.under("12.1", *query).splitlines()[0], "12.1")
        self.assertIn(DRIVER, self.under("12.1", "nvidia-smi"))

    def test_native_picks_the_card(self):
        self.under("native", "nvcc", "-arch=sm_75", SAMPLES / "kernels/report_arch.cu", CUDA_VISIBLE_DEVICES="0")
        number = GPU.replace(".", "")
        self.assertEqual(self.call("./a.out"), number + "0")
        (file,) = json.loads(self.call(PROGRAM, "inspect", "--json", "a.out"))["files"]
        self.assertEqual(file["sass"] + file["ptx"], [f"sm_{number}", f"compute_{number}"])
        self.assertIn("no GPU is visible", self.under("native", "true", check=False, CUDA_VISIBLE_DEVICES=""))

    @needs_pytorch
    def test_a_pytorch_extension_with_wrong_targets(self):
        shutil.copytree(SAMPLES / "pytorch", self.directory, dirs_exist_ok=True)
        self.under(f"8.0,{GPU}+PTX", sys.executable, "setup.py", "build_ext", "--inplace")
        self.under(f"8.0,{GPU}+PTX", PROGRAM, "verify", "--strict", "--strict-ptx", "build")
        use = "import torch, axpy; x = torch.arange(1000.0, device='cuda'); print(axpy.axpy(2, x, x).sum().item())"
        self.assertEqual(self.call(sys.executable, "-W", "ignore", "-c", use), str(3.0 * sum(range(1000))))

    def test_audit_predicts_whether_a_kernel_writes_its_result(self):
        number = GPU.replace(".", "")
        bodies = ["", "__trap()", "assert(false)", 'printf("too old\\n")', 'printf("too old\\n"); __trap()']
        targets = ["-gencode=arch=compute_75,code=sm_75", f"-gencode=arch=compute_{number},code=sm_{number}"]
        ways = [targets, [*targets, "-rdc=true"], [targets[0], f"-gencode=arch=compute_{number},code=compute_{number}"]]
        for flags, otherwise, guard in itertools.product(ways, bodies, ["__CUDA_ARCH__==750", "1"]):
            with self.subTest(flags=flags, otherwise=otherwise, guard=guard):
                self.call(
                    "nvcc", *flags, f"-DGUARD={guard}", f"-DOTHERWISE={otherwise}", SAMPLES / "kernels/guarded.cu"
                )
                writes = self.call("./a.out", check=False) == "42"
                self.assertEqual((self.audit("a.out") != "no", writes), (guard == "1",) * 2)

    def writes_its_value_under_pip(self, told, **variables):
        project = shutil.copytree(SAMPLES / "pytorch-guarded", Path(self.directory, "project"))
        pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--no-deps", "--target"]
        variables = {"TORCH_CUDA_ARCH_LIST": "", **variables}
        self.assertIn(told, self.under("8.0,9.0+PTX", *pip, project / "site", project, **variables))
        use = "import torch, guarded; print(guarded.result().item())"
        self.assertEqual(self.call(sys.executable, "-W", "ignore", "-c", use, PYTHONPATH=str(project / "site")), "42")

    @needs_hopper
    @needs_pytorch
    def test_pip_where_the_user_asks_for_9_0a(self):
        self.writes_its_value_under_pip("sm_90a", GUARD=HOPPER, TORCH_CUDA_ARCH_LIST="8.0;9.0a")

    @needs_hopper
    @needs_pytorch
    def test_pip_where_9_0a_is_only_the_default_of_setup_py(self):
        self.writes_its_value_under_pip("repaired with compute_90a", GUARD=HOPPER)

    @needs_hopper
    @needs_pytorch
    def test_pip_with_a_kernel_for_below_9_0(self):
        self.writes_its_value_under_pip("repaired with compute_80", GUARD="__CUDA_ARCH__<900", FLAGS="-arch=sm_80")

    @needs_pytorch
    def test_the_audit_of_this_environment_is_one_line(self):
        text = self.call(PROGRAM, "audit", sys.prefix, check=False)
        print("\n" + text)
        self.assertIn(f"GPU {GPU} with driver", text)
        self.assertEqual((len(text.splitlines()), "everything runs" in text), (1, True))
        for name in ("V100", "GTX 1080"):
            text = self.call(PROGRAM, "audit", "--gpu", name, sys.prefix, check=False)
            print(text)
            self.assertTrue("get a CUDA 12 build" in text and len(text.splitlines()) < 10)

    @needs_hopper
    def test_the_driver_links_the_ptx_of_separable_code(self):
        sources = [SAMPLES / "kernels/separable_main.cu", SAMPLES / "kernels/separable_callee.cu"]
        for flags in (
            ["-arch=sm_80"],
            ["-arch=sm_80", "--relocatable-ptx"],
            ["-gencode=arch=compute_80,code=sm_80"],
            ["-arch=sm_80", "-dlto"],
        ):
            with self.subTest(flags):
                self.call("nvcc", "-rdc=true", *flags, *sources)
                self.assertEqual(self.audit("a.out"), "jit" if self.call("./a.out", check=False) == "42" else "no")

    @needs_hopper
    def test_audit_agrees_with_the_driver_on_each_packing(self):
        for name in packed_cases():
            with self.subTest(name):
                program = f"{PROGRAMS}/{name}"
                observed, predicted = self.call(program, check=False), self.audit(program)
                print(f"\n{name}: {observed} | {predicted}", end="")
                self.assertEqual(predicted, {"900": "runs", "800": "jit"}.get(observed, "no"))

    def test_inspect_predicts_what_the_driver_does(self):
        for name in CASES:
            with self.subTest(name):
                program = f"{PROGRAMS}/{name}"
                report = json.loads(self.call(PROGRAM, "inspect", "--json", "--gpu", GPU, "--driver", DRIVER, program))
                predicted = report["files"][0]["units"][0]["on_gpu"]
                observed = self.call(program, check=False)
                print(f"\n{name}: {observed} | {predicted['outcome']}: {predicted['why']}", end="")
                if predicted["outcome"] == "fails":
                    self.assertTrue(observed.startswith(f"error {predicted['error'] or ''}"), observed)
                else:
                    arch = predicted["arch"].removeprefix("compute_")
                    self.assertEqual(observed, "901" if arch == "90a" else arch + "0")


if __name__ == "__main__":
    print(f"{NAME}, compute capability {GPU}, driver {DRIVER}" if GPU else "No GPU here: every test is skipped.")
    unittest.main(argv=sys.argv[:1] + sys.argv[3:], verbosity=2)
