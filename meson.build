project(
  'pcacore',
  'c', 'cython',
  version: '0.1.0',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)

install_subdir('pcacore', install_dir: py.get_install_dir(), install_tag: 'python-runtime')
py.install_sources('_pcacore_command.py')
subdir('src')
