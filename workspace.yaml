load_from:
  - python_module:
      module_name: phish_assets.definitions
      location_name: phish_assets
