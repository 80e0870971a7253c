// Stands where the relay serves the module, so that the join page is checked against its types.
export * from "../../../index";
