# Each file directly in unit/, property/ or e2e/ is one test program, named FOLDER_FILE. Files in
# bench/ and validation/ are programs for `./dev bench`, `./dev validate` and `./dev fit`; they are
# built with the tests, so that they cannot fall behind the source.
require_library(cmocka libcmocka-dev 1.1)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.c validation/support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC prerun_core PkgConfig::cmocka)
target_compile_options(test_support PUBLIC -Wall)
set_source_files_properties(support/paths.c PROPERTIES COMPILE_DEFINITIONS
  "PRERUN_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";PRERUN_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

foreach(folder unit property e2e bench validation)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.c)
  add_custom_target(${folder}_programs)
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    set(program ${folder}_${name})
    add_executable(${program} ${file})
    target_link_libraries(${program} PRIVATE test_support)
    add_dependencies(${folder}_programs ${program})
    if(folder MATCHES "e2e|bench" AND TARGET prerun)
      add_dependencies(${program} prerun)
    endif()
    if(folder MATCHES "bench|validation")
      set_target_properties(${program} PROPERTIES EXCLUDE_FROM_ALL ${PRERUN_SANITIZE})
    else()
      add_test(NAME ${program} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
      set_tests_properties(${program} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
    endif()
    # Looking for leaks is a quarter of each start. Among the end-to-end tests, it is left to those
    # that run every command, and to the server's.
    if(PRERUN_SANITIZE AND folder STREQUAL e2e AND NOT name MATCHES "^(examples|results|ui)$")
      set_tests_properties(${program} PROPERTIES ENVIRONMENT
                           ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:detect_odr_violation=0)
    endif()
  endforeach()
endforeach()

# It watches the reports' look-ups.
target_link_options(e2e_results PRIVATE LINKER:--wrap=json_at,--wrap=json_number,--wrap=json_text)

# The package only starts the program, so the sanitizers would find nothing new.
if(NOT PRERUN_SANITIZE)
  add_test(NAME python_package COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/python/package.py)
  set_tests_properties(python_package PROPERTIES TIMEOUT 300 ENVIRONMENT PRERUN=$<TARGET_FILE:prerun>)
endif()

include(browser/tests.cmake OPTIONAL)
include(fuzz/tests.cmake)
