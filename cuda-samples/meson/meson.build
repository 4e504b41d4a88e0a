project('sample', 'cuda')
executable('plain', '../kernels/report_arch.cu', cuda_args: ['-arch=sm_75'])
