foreach(name abstaining answers confidence cropping dataset interval layouts masking parquet search
             tables)
  add_unit_test(${name} SOURCES test_${name}.c LIBRARIES data)
endforeach()
foreach(name files limits properties)
  add_unit_test(data_${name} SOURCES test_${name}.c LIBRARIES data)
endforeach()

# These also check the hashes by which 0.1.0 knew its data sets.
foreach(name labels real_data)
  add_unit_test(${name} SOURCES test_${name}.c LIBRARIES trainer_resume)
endforeach()
