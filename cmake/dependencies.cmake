# Finds each library, and names the Debian package of one that is missing or too old.
find_package(PkgConfig)
if(NOT PKG_CONFIG_FOUND)
  message(FATAL_ERROR "pkg-config is missing: install the Debian package pkg-config")
endif()

# Defines PkgConfig::MODULE. A fourth argument is the first version that is too new.
function(require_library module package oldest)
  set(needed "${oldest} or later")
  if(ARGN)
    string(APPEND needed ", before ${ARGN}")
  endif()
  # Asked afresh each time: what pkg_check_modules caches would outlive an upgrade.
  unset(${module}_FOUND CACHE)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET GLOBAL ${module})
  set(found "${${module}_VERSION}")
  if(NOT ${module}_FOUND)
    message(FATAL_ERROR "${module} is missing, and prerun needs ${needed}: install the Debian package ${package}")
  elseif(found VERSION_LESS oldest OR (ARGN AND found VERSION_GREATER_EQUAL "${ARGN}"))
    message(FATAL_ERROR "Found ${module} ${found}, but prerun needs ${needed}: Debian 12 and 13 have one in ${package}")
  endif()
  set(dependency_targets ${dependency_targets} PkgConfig::${module} PARENT_SCOPE)
endfunction()

# The bridge uses SimGrid's kernel classes, which change between its major versions.
require_library(simgrid libsimgrid-dev 3.32 5)
require_library(libxml-2.0 libxml2-dev 2.9)
require_library(libcjson libcjson-dev 1.7.13)
require_library(zlib zlib1g-dev 1.2)
require_library(libprotobuf-c libprotobuf-c-dev 1.3)
require_library(yaml-0.1 libyaml-dev 0.2)
require_library(tomlplusplus libtomlplusplus-dev 3.3)
require_library(libmicrohttpd libmicrohttpd-dev 0.9.74)
require_library(minizip libminizip-dev 1.1)
require_library(cminpack libcminpack-dev 1.3)
require_library(yajl libyajl-dev 2.1)
require_library(sqlite3 libsqlite3-dev 3.36)

# toml++'s options choose its compiled library over its headers' code. Only its bridge needs them.
set_target_properties(PkgConfig::tomlplusplus PROPERTIES INTERFACE_COMPILE_OPTIONS "")
set_source_files_properties(base/json/toml.cpp PROPERTIES COMPILE_OPTIONS "${tomlplusplus_CFLAGS_OTHER}")

# libunistring has no pkg-config file.
find_path(UNISTRING_INCLUDE_DIR uniconv.h)
find_library(UNISTRING_LIBRARY unistring)
if(NOT UNISTRING_INCLUDE_DIR OR NOT UNISTRING_LIBRARY)
  message(FATAL_ERROR "libunistring is missing: install the Debian package libunistring-dev")
endif()
include_directories(SYSTEM ${UNISTRING_INCLUDE_DIR})
list(APPEND dependency_targets ${UNISTRING_LIBRARY})

find_program(PROTOC protoc)
find_program(PROTOC_GEN_C protoc-gen-c)
if(NOT PROTOC OR NOT PROTOC_GEN_C)
  message(FATAL_ERROR "protoc or its C plugin is missing: install the Debian packages "
                      "protobuf-compiler and protobuf-c-compiler")
endif()
