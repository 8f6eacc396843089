cmake_minimum_required(VERSION 3.20)
project(prerun VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions guard our own invariants, so release builds keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

option(PRERUN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PRERUN_WERROR "Treat compiler warnings in the source as errors" OFF)
option(PRERUN_TESTS "Build the tests, benchmarks and validation programs" ON)

if(PRERUN_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined,float-cast-overflow
                      -fno-sanitize-recover=all -fno-omit-frame-pointer)
  set_source_files_properties(base/arena.c PROPERTIES COMPILE_DEFINITIONS PRERUN_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
  # The tests start the program thousands of times, and these save a fifth of each start.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_link_options(-static-libasan -static-libubsan -no-pie LINKER:-z,now)
  endif()
endif()

include(cmake/dependencies.cmake)
include(cmake/generated.cmake)

set(strict_warnings -Wall -Wextra -Wpedantic -Wshadow -Wformat=2 -Wundef -Wvla
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
    $<$<BOOL:${PRERUN_WERROR}>:-Werror>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     base/*.c base/*.cpp platforms/*.c platforms/*.cpp sim/*.c workloads/*.c traces/*.c run/*.c analysis/*.c
     reports/*.c cli/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(prerun_core STATIC ${sources} ${generated_sources})
target_include_directories(prerun_core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(prerun_core SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(prerun_core PUBLIC _GNU_SOURCE PRERUN_VERSION="${PROJECT_VERSION}")
target_compile_options(prerun_core PRIVATE ${strict_warnings})
target_link_libraries(prerun_core PUBLIC ${dependency_targets} m)

add_executable(prerun cli/main.c)
target_compile_options(prerun PRIVATE ${strict_warnings})
target_link_libraries(prerun PRIVATE prerun_core)

if(PRERUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
