pkg_check_modules(bench REQUIRED IMPORTED_TARGET sqlite3>=3.32 inih expat openblas libcrypto libzip)

set(top ${PROJECT_SOURCE_DIR})
file(GLOB sources CONFIGURE_DEPENDS *.c study/*.c report/*.c fleet/*.c probe/*.c ${top}/netsim/*.c ${top}/netsim/files/*.c
     ${top}/scenarios/*.c ${top}/scenarios/methods/*.c ${top}/scenarios/updates/*.c ${top}/scenarios/workloads/*.c)
list(FILTER sources EXCLUDE REGEX "/main.c$")
add_library(st_bench STATIC ${sources} ${verify_sources})
target_link_libraries(st_bench PUBLIC st_engine PkgConfig::bench)
set_source_files_properties(${top}/scenarios/shipped.c PROPERTIES COMPILE_DEFINITIONS SHIPPED_SOURCE="${top}")
set(report ${CMAKE_CURRENT_SOURCE_DIR}/report)
set_source_files_properties(report/assets.c PROPERTIES COMPILE_DEFINITIONS REPORT_FOLDER="${report}"
                            OBJECT_DEPENDS "${report}/page.css;${report}/page.js")

include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::bench)
check_symbol_exists(ini_max_line ini.h HAVE_INI_SETTINGS)
if(HAVE_INI_SETTINGS)
  set_source_files_properties(ini_file.c PROPERTIES COMPILE_DEFINITIONS HAVE_INI_SETTINGS)
endif()

add_executable(stbench main.c)
target_link_libraries(stbench PRIVATE st_bench)
add_dependencies(stbench st_mpi_modules)
set_target_properties(stbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
