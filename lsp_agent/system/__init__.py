"""The machine: processes, files, HTTP, storage and JSON-RPC. Every difference between systems is here."""
