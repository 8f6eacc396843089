# Finds each library, and names the Debian package of one that is missing.
find_package(PkgConfig)
if(NOT PKG_CONFIG_FOUND)
  message(FATAL_ERROR "pkg-config is missing: install the Debian package pkg-config")
endif()

function(require_library module package)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET GLOBAL ${module})
  if(NOT ${module}_FOUND)
    message(FATAL_ERROR "${module} is missing: install the Debian package ${package}")
  endif()
endfunction()

set(dependency_targets "")
foreach(pair simgrid=libsimgrid-dev libxml-2.0=libxml2-dev libcjson=libcjson-dev zlib=zlib1g-dev
             libprotobuf-c=libprotobuf-c-dev yaml-0.1=libyaml-dev libmicrohttpd=libmicrohttpd-dev
             cminpack=libcminpack-dev)
  string(REPLACE "=" ";" pair ${pair})
  list(GET pair 0 module)
  require_library(${pair})
  list(APPEND dependency_targets PkgConfig::${module})
endforeach()
