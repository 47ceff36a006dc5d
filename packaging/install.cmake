# What `cmake --install` and `cpack` put in place. No installed file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS sharedtensor sharedtensor_static EXPORT sharedtensor INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(module ${st_mpi_modules})
  string(REPLACE st_ "" kind ${module})
  install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${kind})
  list(APPEND mpi_components ${kind})
endforeach()
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES packaging/sharedtensor.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE
        PATTERN *.so EXCLUDE)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sharedtensor)
write_basic_package_version_file(sharedtensor-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT sharedtensor NAMESPACE sharedtensor:: FILE sharedtensor-targets.cmake DESTINATION ${cmake_folder})
install(FILES packaging/sharedtensor-config.cmake ${PROJECT_BINARY_DIR}/sharedtensor-config-version.cmake
        DESTINATION ${cmake_folder})

file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_needs " -l" pc_needs)
configure_file(packaging/sharedtensor.pc.in sharedtensor.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sharedtensor.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# stbench looks for its scenarios at this place beside its own.
if(ST_BENCH)
  install(TARGETS stbench)
  install(FILES packaging/stbench.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(DIRECTORY scenarios DESTINATION ${CMAKE_INSTALL_BINDIR}/../share/sharedtensor
          PATTERN *.c EXCLUDE PATTERN *.h EXCLUDE PATTERN methods EXCLUDE PATTERN updates EXCLUDE
          PATTERN workloads EXCLUDE)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The shared-tensor project")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A table of float tensors that is replicated through compressed differences:\nthe C library, its Lua module, and stbench, which compares codecs.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gnuplot-nox | gnuplot, fortunes")
  # Each MPI module is a package of its own, so that the main one depends on no MPI.
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_COMPONENTS_ALL Unspecified ${mpi_components})
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME ${PROJECT_NAME})
  include(CPack)
endif()
