//! Occupancy arithmetic and device profiles, with no driver.
