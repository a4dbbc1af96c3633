defaults:
  - auto
  - _self_

select: none
