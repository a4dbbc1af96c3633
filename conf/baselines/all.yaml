defaults:
  - auto
  - _self_

select: all
