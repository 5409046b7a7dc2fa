# In the order of the phases. A folder never includes one that comes after it.
add_subdirectory(driver)
