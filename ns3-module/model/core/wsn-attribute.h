// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_ATTRIBUTE_H
#define WSN_ATTRIBUTE_H

#include "ns3/boolean.h"
#include "ns3/double.h"
#include "ns3/integer.h"
#include "ns3/string.h"
#include "ns3/type-id.h"

namespace ns3::wsn
{

/// Make a member of a table that @p Owner inherits an attribute, with the table's own default.
template <typename Owner, typename Table, typename Value>
void
AddSetting(TypeId& tid, const char* name, Value Table::* member, const char* help)
{
    const Value usual = Table{}.*member;
    Value Owner::* own = member;
    if constexpr (std::is_same_v<Value, bool>)
    {
        tid.AddAttribute(
            name, help, BooleanValue(usual), MakeBooleanAccessor(own), MakeBooleanChecker());
    }
    else if constexpr (std::is_integral_v<Value>)
    {
        tid.AddAttribute(name,
                         help,
                         IntegerValue(usual),
                         MakeIntegerAccessor(own),
                         MakeIntegerChecker<Value>(0));
    }
    else if constexpr (std::is_floating_point_v<Value>)
    {
        tid.AddAttribute(
            name, help, DoubleValue(usual), MakeDoubleAccessor(own), MakeDoubleChecker<Value>());
    }
    else
    {
        tid.AddAttribute(
            name, help, StringValue(usual), MakeStringAccessor(own), MakeStringChecker());
    }
}

} // namespace ns3::wsn

#endif // WSN_ATTRIBUTE_H
