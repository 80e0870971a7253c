# For Examples/Schedule, which has its box keep everyone's free hours.
services:
  schedule:
    open: true
    keep: {topics: [free], for: 14d, size: 10MB, files: false}
