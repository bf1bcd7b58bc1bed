cc = meson.get_compiler('c')

# Each kernel module is built once per instruction set, as <module>_<set>.
# Search has to round alike on all of them, so the compiler may not fuse its arithmetic.
modules = {
  'products': 'fast',
  'spectral': 'fast',
  'sparse': 'fast',
  'search': 'off',
  'shapes': 'fast',
  'wavelet': 'fast',
  'gabor': 'fast',
  'ica': 'fast',
}

instruction_sets = {'portable': []}
if cc.get_id() in ['gcc', 'clang']
  if host_machine.cpu_family() == 'x86_64'
    avx2 = ['-mavx2', '-mfma']
    instruction_sets += {
      'avx2': avx2 + ['-DPCACORE_AVX2'],
      'avx512': avx2 + [
        '-DPCACORE_AVX512', '-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vnni',
      ],
    }
  elif host_machine.cpu_family() == 'aarch64'
    instruction_sets += {
      'neon': ['-DPCACORE_NEON'],
      'neondot': ['-DPCACORE_NEON', '-DPCACORE_NEONDOT', '-march=armv8.2-a+dotprod'],
    }
  endif
endif

link_args = []
if host_machine.system() == 'windows' and cc.get_id() == 'gcc'
  link_args += '-static'  # so that no MinGW library has to ship in the wheel
  foreach isa : ['avx2', 'avx512']
    # GCC cannot align the stack to a vector on Windows, yet assumes that it has.
    instruction_sets += {isa: instruction_sets[isa] + ['-Wa,-muse-unaligned-vector-move']}
  endforeach
endif

# Neither flag changes a result: they let loops with a square root or a comparison vectorise.
common_c_args = cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math')
# Packed blocks are written as one type and loaded as another.
common_c_args += cc.get_supported_arguments('-fno-strict-aliasing')
# Cython writes out every pairing of two fused types, wanted or not, and marks all shared code
# inline, even that which must not be.
common_c_args += cc.get_supported_arguments('-Wno-unused-function', '-Wno-attributes')
cython_args = [
  '-I', meson.current_source_dir(),
  '-X', 'boundscheck=' + get_option('bounds_checks').to_string('True', 'False'),
  '-X', 'wraparound=False,initializedcheck=False,cdivision=True',
  '-X', 'auto_pickle=False,binding=False',
]
extension = {
  'dependencies': cc.find_library('m', required: false),
  'link_args': link_args,
  'limited_api': '3.11',
  'subdir': 'pcacore/_kernels',
  'install': true,
}

# Cython's memoryview support is most of a small module, so all modules share one copy.
runtime = custom_target(
  output: 'memoryviews.c',
  command: [
    meson.get_compiler('cython').cmd_array(), '-3', '--generate-shared', '@OUTPUT@',
  ],
)
py.extension_module('memoryviews', runtime, override_options: ['optimization=1'], kwargs: extension)
cython_args += ['--shared', 'pcacore._kernels.memoryviews']

py.extension_module(
  'cpu',
  'cpu.pyx',
  c_args: instruction_sets.keys().length() > 1 ? ['-DPCACORE_VECTORS'] : [],
  cython_args: cython_args,
  kwargs: extension,
)

py.extension_module(
  'bell',
  'bell.pyx',
  c_args: common_c_args,
  cython_args: cython_args,
  kwargs: extension,
)

if get_option('only_isa') != ''
  instruction_sets = {get_option('only_isa'): instruction_sets[get_option('only_isa')]}
endif

foreach isa, flags : instruction_sets
  foreach module, contraction : modules
    name = module + '_' + isa
    py.extension_module(
      name,
      module + '.pyx',
      c_args: common_c_args + flags + cc.get_supported_arguments('-ffp-contract=' + contraction),
      cython_args: cython_args + ['--module-name', 'pcacore._kernels.' + name],
      kwargs: extension,
    )
  endforeach
endforeach
