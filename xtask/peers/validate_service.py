"""DMTF's Service Validator without its spreadsheet, which takes three times as long as the checks.

The arguments, the checks, the log and the HTML report are the validator's own.
"""

from redfish_service_validator import console_scripts, report

if __name__ == "__main__":
    report.xlsx_report = lambda *_: "not written"
    console_scripts.main()
